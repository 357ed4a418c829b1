"""The work of one repeat of a study: paired learning curves of several models, and what they will cost."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from enoughdata._arrays import take
from enoughdata._curves.design import Design, design
from enoughdata._curves.fitter import Fitter
from enoughdata._curves.fitting import Fit
from enoughdata._curves.metrics import Metric
from enoughdata._curves.models import FitsMany, Training, Variant, fresh_model
from enoughdata._errors import ON_COMMAND_LINE, InputError, option
from enoughdata._running.fingerprint import fingerprint
from enoughdata._running.libraries import environment, release_of
from enoughdata._running.runner import Runner
from enoughdata.networks import Protocol
from enoughdata.networks._encoders import ImageEncoder
from enoughdata.networks._protocol import needs_validation

# When a training will stop cannot be known beforehand. Good rates stop sooner than this, and low ones later.
ASSUMED_EPOCHS = 100
# Predicting an example is a forward pass alone, and training on it is that and two more of its size.
_PREDICTION = 1 / 3
_TRIAL_SECONDS = 0.5


@dataclass(frozen=True)
class Cost:
    """A fit is one point of one curve. It makes one training for each point of its grid."""

    fits: int = 0
    trainings: int = 0
    seconds: float = 0.0
    has_networks: bool = False

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.fits + other.fits,
            self.trainings + other.trainings,
            self.seconds + other.seconds,
            self.has_networks or other.has_networks,
        )


def time_fits(variants: Sequence[Variant], y: np.ndarray, examples: Sequence[int], runner: Runner) -> float:
    """Rough seconds for fitting each variant once on each number of examples."""
    kinds = defaultdict(list)
    for variant in variants:
        kinds[type(variant.model)].append(variant)
    seconds = 0.0
    for alike in kinds.values():
        sample = [alike[index] for index in np.unique(np.linspace(0, len(alike) - 1, 6).astype(int))]
        trial = partial(_time_network if alike[0].validation else _time_solution, sample, y, examples)
        seconds += len(alike) * time_on(runner, trial, getattr(alike[0].model, "device", None))
    return seconds


def time_passes(learner: Any, X: Any, y: np.ndarray, passes: float, runner: Runner) -> float:
    """Rough seconds for so many passes of an example through training, from one epoch on the first few."""
    few = np.arange(min(len(y), 32))
    short = clone(learner).set_params(protocol=learner.protocol.replace(max_epochs=1))
    trial = partial(_time_fit, short, np.asarray(take(X, few)), y[few])
    return passes / len(few) * time_on(runner, trial, learner.device)


def time_on(runner: Runner, trial: Callable[[], float], device: str | None) -> float:
    """The seconds that a trial reports on the fits' device, shared among the jobs."""
    return runner.call(trial, device=device) / runner.jobs_on(device)


def _time_fit(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    model.fit(X, y)  # The first fit also pays for imports.
    start = perf_counter()
    model.fit(X, y)
    return perf_counter() - start


def in_words(seconds: float) -> str:
    """A duration, in the largest unit that it is at least two of."""
    units = (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60))
    unit, length = next((unit for unit in units if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{seconds / length:.0f} {unit}" if seconds >= 1.5 else "a second"


def _time_solution(sample: Sequence[Variant], y: np.ndarray, examples: Sequence[int]) -> float:
    start = perf_counter()
    for variant in sample:
        for n in examples:
            clone(variant.model).fit(take(variant.X, np.arange(n)), y[:n]).predict(_held(variant.test)[0])
    return (perf_counter() - start) / len(sample)


def _time_network(sample: Sequence[Variant], y: np.ndarray, examples: Sequence[int]) -> float:
    """Time one example's pass through training, and count the passes."""
    protocol = sample[0].model.protocol
    validation, test = (len(_held(pair)[1]) for pair in (sample[0].validation, sample[0].test))
    # Stacked models are fast only together. Others cost the same for each point of the grid.
    stacked = isinstance(sample[0].model, FitsMany)
    n = min(max(examples), 100 if stacked else 10)
    checked = min(validation, n)
    short = protocol.replace(patience=None, max_cuts=None)
    if not stacked:
        short = short.replace(learning_rate=min(protocol.learning_rate), batch_size=n)

    _trial(sample[:1], y, n, checked, short.replace(max_epochs=1))  # the first also pays for imports
    epochs = 1
    assumed = min(protocol.max_epochs, ASSUMED_EPOCHS)
    while (taken := _trial(sample, y, n, checked, short.replace(max_epochs=epochs))) < _TRIAL_SECONDS:
        if epochs >= assumed:
            break
        epochs *= 4
    one_pass = taken / (len(sample) * len(short.grid(n)) * epochs * (n + _PREDICTION * checked))
    trained = sum(len(protocol.grid(size)) * assumed * (size + _PREDICTION * validation) for size in examples)
    return one_pass * (trained + len(examples) * _PREDICTION * test)


def _trial(sample: Sequence[Variant], y: np.ndarray, n: int, checked: int, protocol: Any) -> float:
    trainings = []
    for variant in sample:
        X_val, y_val = _held(variant.validation)
        validation = np.asarray(take(X_val, np.arange(checked))), y_val[:checked]
        model = clone(variant.model).set_params(protocol=protocol)
        trainings.append(Training(model, np.asarray(take(variant.X, np.arange(n))), y[:n], None, validation))
    start = perf_counter()
    if isinstance(trainings[0].model, FitsMany):
        list(trainings[0].model.fit_many(trainings))
    else:
        for training in trainings:
            X_val, y_val = _held(training.validation)
            training.model.fit(training.X, training.y, X_val=X_val, y_val=y_val)
    return perf_counter() - start


def _held(pair: tuple[Any, ...] | None) -> tuple[Any, ...]:
    assert pair is not None
    return pair


Key = str | tuple[object, ...]
# The name under which a repeat's share of dead fits is kept.
DEAD = "dead fits"


def name_of(key: Key) -> str:
    """The name under which a variant's scores are kept."""
    return key if isinstance(key, str) else " / ".join(map(str, key))


class Parts(NamedTuple):
    """Training, validation and test parts. A curve's sizes do not count the validation examples."""

    train: Any
    validation: Any
    test: Any

    def of(self, X: Any) -> "Parts":
        """The examples of ``X`` that these row numbers name."""
        return Parts(*(take(X, rows) for rows in self))

    def map(self, function: Callable[[Any], Any]) -> "Parts":
        return Parts(*map(function, self))


def draw_balanced(
    y: np.ndarray, per_class: int, validation: int, test: int, seed: int, is_test: np.ndarray | None = None
) -> Parts:
    """Disjoint random rows: ``per_class`` of each class to train on, and two sets of the given total sizes.

    Those two are as balanced as their sizes allow. ``is_test`` marks an official test set, which then gives
    all the test rows, or as many as it has, and no others.
    """
    rng = np.random.default_rng(seed)
    labels = np.unique(y)
    free = np.ones(len(y), bool) if is_test is None else ~is_test
    parts: tuple[list[int], ...] = ([], [], [])
    for position, label in enumerate(labels):
        held = [(total + position) // len(labels) for total in (validation, test if is_test is None else 0)]
        rows, ends = rng.permutation(np.flatnonzero(free & (y == label))), np.cumsum([per_class, *held])
        if len(rows) < ends[-1]:
            raise InputError(
                f"This scale needs {ends[-1]:,} examples of each class, and {str(label)!r} has "
                f"{len(rows):,}. Give the full data set, or choose a smaller scale."
            )
        for part, chosen in zip(parts, np.split(rows, ends), strict=False):
            part.extend(chosen)
    if is_test is not None:
        parts[2].extend(rng.permutation(np.flatnonzero(is_test))[:test])
    return Parts(*(rng.permutation(np.array(part, dtype=int)) for part in parts))


@dataclass(frozen=True)
class Facts:
    """Numbers about the data that claims need, kept beside the measurements."""

    numbers: Mapping[str, float]

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        return {name: np.array(number) for name, number in self.numbers.items()}

    def cost(self, runner: Runner, repeats: int, *, timed: bool) -> Cost:
        return Cost()


def _validates(model: Any) -> bool:
    return hasattr(model, "protocol") and needs_validation(model.protocol, sys.maxsize)


@dataclass(frozen=True, eq=False)
class Sweep:
    """A model and its inputs under each key, all fitted on the same subsets of the same examples."""

    variants: Mapping[Any, tuple[Any, Parts]]
    y: Parts
    sizes: tuple[int, ...]
    metric: str | Metric = "accuracy"
    per_class: bool = True

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        """Each variant's test score at each size. A fit is dead if even the largest size gives one answer to all."""
        planned = self.design(runner, seed)
        fitter, dead = Fitter(planned, runner, "Fitting"), []
        scores = {name: np.full(len(self.sizes), np.nan) for name in planned.models}

        def score(fit: Fit, response: np.ndarray) -> None:
            scores[fit.variant][np.searchsorted(planned.sizes, fit.size)] = planned.score(fit, response)
            if fit.size == planned.sizes[-1]:
                dead.append((response == response[0]).all())

        fitter.run(planned.fits(), score)
        for note in dict.fromkeys(n for log in fitter.logs.values() for n in (*log.notes, *log.warnings)):
            warnings.warn(note, stacklevel=2)
        for name, log in fitter.logs.items():
            if log.failures:
                raise InputError(
                    f"A fit of {name!r} failed, so its pairs cannot be judged: {next(iter(log.failures))} "
                    "The other fits are kept, and the same command tries it again."
                )
        return scores | {DEAD: np.array(np.mean(dead))}

    def design(self, runner: Runner, seed: int) -> Design:
        """The fits of one repeat."""
        return design(
            self.placed_variants(runner),
            self.y.train,
            sizes=self.sizes,
            repeats=1,
            metric=self.metric,
            per_class=self.per_class,
            random_state=seed,
        )

    def cost(self, runner: Runner, repeats: int, *, timed: bool) -> Cost:
        """The number of fits in ``repeats`` repeats. With ``timed``, also their seconds, from a few short fits."""
        classes = len(np.unique(self.y.train)) if self.per_class else 1
        examples = [size * classes for size in self.sizes]
        variants = list(self.placed_variants(runner).values())
        trainings = sum(
            len(variant.model.protocol.grid(n)) if variant.validation else 1
            for variant in variants
            for n in examples
        )
        seconds = time_fits(variants, self.y.train, examples, runner) if timed else 0.0
        fits, has_networks = len(variants) * len(examples), any(variant.validation for variant in variants)
        return Cost(repeats * fits, repeats * trainings, repeats * seconds, has_networks)

    def placed_variants(self, runner: Runner) -> dict[str, Variant]:
        """The variants on the runner's device. Only networks that make choices use validation examples."""
        return {
            name_of(key): Variant(
                clone(model).set_params(device=runner.device or "auto")
                if hasattr(model, "device")
                else model,
                X.train,
                test=(X.test, self.y.test),
                validation=(X.validation, self.y.validation) if _validates(model) else None,
            )
            for key, (model, X) in self.variants.items()
        }


# From a fitted network, the test inputs and their labels, to named arrays.
Reader = Callable[[Any, Any, np.ndarray], dict[str, Any]]
TRAINING_ERROR, STARTS = "training error", "starts"
# A network is dead if on its own training examples it never avoids this share of guessing's errors.
_LEAST_PROGRESS = 0.2


def shortened(protocol: Protocol, epochs: int) -> Protocol:
    """A training of fixed length, which needs no validation. Its rate is cut once, for the last fifth."""
    fixed = {"patience": None, "plateau_patience": None, "max_cuts": None, "keep_best": False}
    return protocol.replace(
        max_epochs=epochs, cut_epochs=[max(1, min(round(0.8 * epochs), epochs - 1))], **fixed
    )


def stretched(protocol: Protocol, share: float) -> Protocol:
    """For that share of the examples, 1/√share times the epochs, so that a small set gets the steps to be learned."""
    return shortened(protocol, max(1, round(protocol.max_epochs / share**0.5)))


@dataclass(frozen=True, eq=False)
class Inspection(Sweep):
    """Gives a variant's accuracy under its key, and other arrays under ``(key, array)``, with the sizes first.

    Attributes
    ----------
    read : what else to take from each fitted network
    epochs_suit_size : the size that the protocol's epochs are meant for. Others are `stretched`.
    most_starts : how often a network is trained, from new weights at half the rate, while it stays dead
    """

    read: Reader | None = field(default=None, kw_only=True)
    epochs_suit_size: int | None = field(default=None, kw_only=True)
    most_starts: int = field(default=3, kw_only=True)

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        variants, y = self.placed_variants(runner), self.y.train
        fits = self.design(runner, seed).fits()
        how = self.read, self.epochs_suit_size, self.most_starts
        identity = {name: fingerprint([environment(), how, y, name, one]) for name, one in variants.items()}
        fits.reverse()  # the longest go first
        calls = {
            f"inspection {fingerprint([identity[fit.variant], fit.train, fit.seed])}": partial(
                _inspect, variants[fit.variant], y, fit, *how
            )
            for fit in fits
        }
        results = runner.run(calls, label="Fitting", device=runner.device or "auto").found.values()
        arrays, dead = defaultdict(list), []
        for fit, found in zip(reversed(fits), reversed(results), strict=True):
            dead.append(found[DEAD])
            for name in found.keys() - {DEAD}:
                arrays[fit.variant if name == "accuracy" else name_of((fit.variant, name))].append(
                    found[name]
                )
        return {name: np.stack(arrays[name]) for name in sorted(arrays)} | {DEAD: np.array(np.mean(dead))}


def _inspect(
    variant: Variant, y: np.ndarray, fit: Fit, read: Reader | None, suited: int | None, most_starts: int
) -> dict[str, Any]:
    assert variant.test is not None
    protocol, X, y = variant.model.protocol, take(variant.X, fit.train), y[fit.train]
    protocol = protocol if suited is None else stretched(protocol, fit.size / suited)
    X_val, y_val = variant.validation or (None, None)
    with threadpool_limits(1):
        for start in range(most_starts):
            slower = protocol.replace(learning_rate=np.divide(protocol.learning_rate, 2**start))
            model = fresh_model(variant.model, fit.seed + start).set_params(protocol=slower)
            error = model.fit(X, y, X_val=X_val, y_val=y_val).history_["train_error"].min()
            if not (dead := error > (1 - _LEAST_PROGRESS) * (1 - 1 / len(np.unique(y)))):
                break
        found = {"accuracy": model.score(*variant.test), TRAINING_ERROR: error, STARTS: start + 1, DEAD: dead}
        return found | (read(model, *variant.test) if read else {})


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
