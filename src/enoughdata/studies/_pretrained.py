"""A sweep whose models see a pretrained network's features of each image, in place of its pixels."""

from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from enoughdata._running._fingerprint import fingerprint
from enoughdata._running._libraries import environment, release_of
from enoughdata.networks._pretrained_images import ImageEncoder
from enoughdata.studies._cost import Cost
from enoughdata.studies._session import Session
from enoughdata.studies._sweep import Parts, Sweep

_STORED_TOGETHER = 64
_TIMED = 8
_REMEDY = "Or leave this row out, by naming the others with --row."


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
        jobs = self._jobs(sets[0], session)  # This loads the encoder, so its absence shows before any work.
        seconds = 0.0
        if timed:
            start = perf_counter()
            encoded = _encode(self._encoder(sets[0], session), sets[0][:_TIMED])["features"]
            seconds = (perf_counter() - start) / len(encoded) * sum(map(len, sets)) / jobs
        return super().cost(session, repeats, timed=False) + Cost(seconds=seconds)

    def _encoder(self, images: Any, session: Session) -> ImageEncoder:
        return ImageEncoder(self.encoder, len(images[0]), session.device, _REMEDY)

    def _jobs(self, images: Any, session: Session) -> int:
        return session.jobs if self._encoder(images, session).load().network.device.type == "cpu" else 1

    def _features(self, images: Any, session: Session) -> np.ndarray:
        encoder = self._encoder(images, session)
        identity = fingerprint(
            [environment(), *map(release_of, ["torch", "transformers"]), encoder.key, images]
        )
        calls = {
            f"features {identity} {start}": partial(
                _encode, encoder, images[start : start + _STORED_TOGETHER]
            )
            for start in range(0, len(images), _STORED_TOGETHER)
        }
        chunks, _ = session.stored(calls, "Encoding", self._jobs(images, session))
        return np.concatenate([chunk["features"] for chunk in chunks])


def _encode(encoder: ImageEncoder, images: Any) -> dict[str, np.ndarray]:
    """The pooled last layer for each image, scaled to length 1."""
    encoder.load()  # This imports PyTorch, whose threads can only then be limited.
    with threadpool_limits(1):
        return {"features": normalize(encoder.encode(images, patches=False).pooled)}
