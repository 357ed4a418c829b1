"""A sweep whose models see a pretrained network's features of each image, in place of its pixels."""

from dataclasses import dataclass, field
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np

from enoughdata._errors import InputError
from enoughdata._progress import counting
from enoughdata._rows import take
from enoughdata.curves._fingerprint import fingerprint
from enoughdata.curves._libraries import environment, release_of
from enoughdata.curves._store import Store
from enoughdata.studies._cost import Cost
from enoughdata.studies._sweep import Parts, Session, Sweep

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
        network, _ = _encoder(self.encoder, session.device)  # so that its absence shows before any work
        seconds = 0.0
        if timed:
            start = perf_counter()
            encoded = _encode(network, take(sets[0], np.arange(min(len(sets[0]), 2 * _BATCH))))
            seconds = (perf_counter() - start) / len(encoded) * sum(map(len, sets))
        return super().cost(session, repeats, timed=False) + Cost(seconds=seconds)

    def _features(self, images: Any, session: Session) -> np.ndarray:
        network, weights = _encoder(self.encoder, session.device)
        identity = fingerprint(
            [environment(), release_of("torch"), release_of("transformers"), weights, images]
        )
        starts = range(0, len(images), _STORED_TOGETHER)
        with Store(session.store) as store:
            chunks = {start: store.get(f"features {identity} {start}") or {} for start in starts}
            if missing := [start for start in starts if not chunks[start]]:
                with counting("Encoding", len(missing), show=session.progress) as advance:
                    for start in missing:
                        chunks[start] = {
                            "features": _encode(network, images[start : start + _STORED_TOGETHER])
                        }
                        store.put(f"features {identity} {start}", chunks[start])
                        advance(1)
        return np.concatenate([chunk["features"] for chunk in chunks.values()])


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
        network = AutoModel.from_pretrained(name, use_safetensors=True).eval()
    except (OSError, ValueError):
        raise InputError(
            f"The encoder {name} could not be loaded. Connect to Hugging Face once, or put a copy in a "
            f"folder of that name. {remedy}"
        ) from None
    weights = fingerprint(dict(network.state_dict()))
    return network.to(resolve_device(device), memory_format=torch.channels_last), weights


def _encode(network: Any, images: Any) -> np.ndarray:
    """The pooled last layer for each image, scaled to length 1."""
    import torch

    features = []
    for start in range(0, len(images), _BATCH):
        batch = np.asarray(take(images, np.arange(len(images))[start : start + _BATCH]))
        pixels = torch.from_numpy((batch - _MEAN) / _SPREAD).permute(0, 3, 1, 2).to(network.device)
        with torch.no_grad():
            features.append(torch.nn.functional.normalize(network(pixels).pooler_output.flatten(1)).cpu())
    return torch.cat(features).numpy()
