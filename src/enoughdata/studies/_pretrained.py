"""A sweep whose models see a pretrained network's features of each image, in place of its pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from enoughdata._errors import InputError
from enoughdata._rows import take
from enoughdata.curves._fingerprint import fingerprint
from enoughdata.curves._libraries import environment, release_of
from enoughdata.studies._cost import Cost
from enoughdata.studies._session import Session
from enoughdata.studies._sweep import Parts, Sweep

# What the published encoders of ImageNet expect, for pixels from 0 to 1.
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_STORED_TOGETHER = 64
_BATCH = 4


@dataclass(frozen=True, eq=False)
class PretrainedSweep(Sweep):
    """Each variant's inputs are rows of a lazy set of images. All of that set is encoded, once, and stored.

    ``encoder`` is a Hugging Face name or a local folder. It is frozen, so no label ever reaches it.
    """

    encoder: str = field(kw_only=True)

    def run(self, session: Session, seed: int) -> dict[str, np.ndarray]:
        variants = {}
        for key, (model, X) in self.variants.items():
            features = self._features(X.train.source, session)
            variants[key] = model, Parts(*(features[part.rows] for part in X))
        return Sweep(variants, self.y, self.sizes, self.metric, self.per_class).run(session, seed)

    def cost(self, session: Session, repeats: int, *, timed: bool) -> Cost:
        """The time is that of encoding, beside which the fits are small."""
        sets = [X.train.source for _, X in self.variants.values()]
        jobs = self._jobs(session)  # This loads the encoder, so its absence shows before any work.
        seconds = 0.0
        if timed:
            start = perf_counter()
            encoded = _encode(self.encoder, session.device, sets[0][: 2 * _BATCH])["features"]
            seconds = (perf_counter() - start) / len(encoded) * sum(map(len, sets)) / jobs
        return super().cost(session, repeats, timed=False) + Cost(seconds=seconds)

    def _jobs(self, session: Session) -> int:
        return session.jobs if _encoder(self.encoder, session.device)[0].device.type == "cpu" else 1

    def _features(self, images: Any, session: Session) -> np.ndarray:
        weights = _encoder(self.encoder, session.device)[1]
        identity = fingerprint([environment(), *map(release_of, ["torch", "transformers"]), weights, images])
        calls = {
            f"features {identity} {start}": partial(
                _encode, self.encoder, session.device, images[start : start + _STORED_TOGETHER]
            )
            for start in range(0, len(images), _STORED_TOGETHER)
        }
        chunks, _ = session.stored(calls, "Encoding", self._jobs(session))
        return np.concatenate([chunk["features"] for chunk in chunks])


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the report, in every worker, that the encoder's own classifier goes unused."""
    from transformers import logging

    before = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(before)


@cache
def _encoder(name: str, device: str) -> tuple[Any, str]:
    """The network, and a digest of its weights."""
    remedy = "Or leave this row out, by naming the others with --row."
    try:
        import torch
        from transformers import AutoModel
    except ImportError:
        raise InputError(
            f"Pretrained features need: pip install 'enoughdata[pretrained]'. {remedy}"
        ) from None
    from enoughdata.networks._hardware import resolve_device

    try:
        with _quietly():
            network = AutoModel.from_pretrained(name, use_safetensors=True).eval()
    except (OSError, ValueError):
        raise InputError(
            f"The encoder {name} could not be loaded. Connect to Hugging Face once, or put a copy in a "
            f"folder of that name. {remedy}"
        ) from None
    weights = fingerprint(dict(network.state_dict()))
    return network.to(resolve_device(device), memory_format=torch.channels_last), weights


def _encode(name: str, device: str, images: Any) -> dict[str, np.ndarray]:
    """The pooled last layer for each image, scaled to length 1."""
    network, _ = _encoder(name, device)
    import torch

    from enoughdata.networks._hardware import within_thread_limit

    features = []
    with threadpool_limits(1), within_thread_limit(), torch.no_grad():
        for start in range(0, len(images), _BATCH):
            batch = np.asarray(take(images, np.arange(len(images))[start : start + _BATCH]))
            pixels = torch.from_numpy((batch - _MEAN) / _SPREAD).permute(0, 3, 1, 2).to(network.device)
            features.append(torch.nn.functional.normalize(network(pixels).pooler_output.flatten(1)).cpu())
    return {"features": torch.cat(features).numpy()}
