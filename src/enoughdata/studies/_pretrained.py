"""A sweep whose models see a pretrained network's features of each image, in place of its pixels."""

from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from enoughdata._errors import ON_COMMAND_LINE, option
from enoughdata._running._fingerprint import fingerprint
from enoughdata._running._libraries import environment, release_of
from enoughdata._running._runner import Runner
from enoughdata.networks._pretrained_images import ImageEncoder
from enoughdata.studies._cost import Cost, time_on
from enoughdata.studies._sweep import Parts, Sweep

ENCODING = "Encoding"
_STORED_TOGETHER = 64
_TIMED = 8


@dataclass(frozen=True, eq=False)
class PretrainedSweep(Sweep):
    """Each variant's inputs are rows of a lazy set of images. All of that set is encoded, once, and stored.

    ``encoder`` is a Hugging Face name or a local folder. It is frozen, so no label ever reaches it.
    """

    encoder: str = field(kw_only=True)

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        variants = {}
        for key, (model, X) in self.variants.items():
            features = frozen_features(
                X.train.source, encoder_for(self.encoder, len(X.train.source[0]), runner), runner
            )
            variants[key] = model, Parts(*(features[part.rows] for part in X))
        return Sweep(variants, self.y, self.sizes, self.metric, self.per_class).run(runner, seed)

    def cost(self, runner: Runner, repeats: int, *, timed: bool) -> Cost:
        """The time is that of encoding, beside which the fits are small."""
        sets = [X.train.source for _, X in self.variants.values()]
        encoder = encoder_for(self.encoder, len(sets[0][0]), runner)
        encoder.key  # noqa: B018  It needs the encoder's files, so their absence shows before any work.
        seconds = 0.0
        if timed:
            few = sets[0][:_TIMED]
            seconds = time_on(runner, partial(_time_encoding, encoder, few), encoder.device)
            seconds *= sum(map(len, sets)) / len(few)
        return super().cost(runner, repeats, timed=False) + Cost(seconds=seconds)


def encoder_for(name: str, edge: int, runner: Runner) -> ImageEncoder:
    """An encoder whose absence is reported with the way round it."""
    flag = "--row" if ON_COMMAND_LINE.get() else option("rows")
    remedy = f"Or leave this row out, by naming the others with {flag}."
    return ImageEncoder(name, edge, runner.device or "auto", remedy)


def frozen_features(images: Any, encoder: ImageEncoder, runner: Runner) -> np.ndarray:
    """Each image's features, which the runner's store keeps."""
    identity = fingerprint([environment(), *map(release_of, ["torch", "transformers"]), encoder.key, images])
    calls = {
        f"features {identity} {start}": partial(_encode, encoder, images[start : start + _STORED_TOGETHER])
        for start in range(0, len(images), _STORED_TOGETHER)
    }
    chunks = runner.run(calls, label=ENCODING, device=encoder.device).found.values()
    return np.concatenate([chunk["features"] for chunk in chunks])


def _time_encoding(encoder: ImageEncoder, images: Any) -> float:
    encoder.load()
    start = perf_counter()
    _encode(encoder, images)
    return perf_counter() - start


def _encode(encoder: ImageEncoder, images: Any) -> dict[str, np.ndarray]:
    """The pooled last layer for each image, scaled to length 1."""
    encoder.load()  # This imports PyTorch, whose threads can only then be limited.
    with threadpool_limits(1):
        return {"features": normalize(encoder.encode(images, patches=False).pooled)}
