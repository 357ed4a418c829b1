"""The metric of scores that come from elsewhere, and which key or column holds it.

A name has a measure, such as ``mAP50``, and may say on which data and on which shapes it was taken. Only the
same measure fits, and never one of the training data.
"""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from enoughdata._curves.metrics import CHECKED_METRICS, Metric, is_rate, reported_metric
from enoughdata._errors import InputError, remedy
from enoughdata._notes import Note

TRAINING = ("training", "train", "trn")
HELD_OUT = (
    "evaluation",
    "eval",
    "validation",
    "validate",
    "valid",
    "val",
    "dev",
    "testing",
    "test",
    "holdout",
)
_FILLERS = {
    "metric",
    "metrics",
    "results",
    "summary",
    "mean",
    "avg",
    "best",
    "final",
    "neg",
    "set",
    "epoch",
    "coco",
    "data",
    "dataset",
    "model",
    "overall",
    "of",
    "on",
    "the",
}
_SHAPES = {"bbox": "box", "box": "box", "segm": "mask", "mask": "mask", "keypoints": "pose", "pose": "pose"}
_SHAPE_LETTERS = {"(b)": " box", "(m)": " mask", "(p)": " pose", "(%)": ""}
_GENERIC = ("score", "scores", "value", "result", "y", "")
_SYNONYMS = {
    r"acc|(top_?1_)?acc(uracy)?|acc(uracy)?_?(top)?_?1|top_?1|(sparse_)?categorical_accuracy": "accuracy",
    r"auc|auroc|auc_roc": "roc_auc",
    r"m?ap|(mean_)?average_precision": "map",
}

_PREFIXES = r"^((metrics?|mean|best|final|eval|val|valid|validation|dev|test|neg)_)+"
_IS_GREATER_BETTER = {
    **dict.fromkeys(("higher", "up", "max", "maximize"), True),
    **dict.fromkeys(("lower", "down", "min", "minimize"), False),
}


@dataclass(frozen=True)
class _Name:
    """A column's or key's name in its parts, such as the ``split`` val and the ``shape`` box of ``val/mAP50(B)``.

    ``spelt`` is the measure as it was written, and ``measure`` is the same for all of its spellings.
    """

    text: str
    spelt: str
    measure: str
    split: str | None
    shape: str | None

    @classmethod
    def parse(cls, text: str) -> "_Name":
        plain = re.sub(r"#\d+$", "", text.rpartition(" - ")[2].strip().lower())
        plain = re.sub(r"(_\d+)?'s\b", "", plain)  # LightGBM prints "valid_1's auc".
        for letter, shape in _SHAPE_LETTERS.items():
            plain = plain.replace(letter, shape)
        words = re.findall(r"(?:[^\W_]|\.(?=\d))+", plain)
        splits = [word for word in words if word in TRAINING] + [word for word in words if word in HELD_OUT]
        shapes = [_SHAPES[word] for word in words if word in _SHAPES]
        spelt = "_".join(word for word in words if word not in {*splits, *_SHAPES, *_FILLERS})
        return cls(text, spelt, _measure(spelt), next(iter(splits), None), next(iter(shapes), None))

    def fits(self, wanted: "_Name") -> bool:
        """Whether it has the wanted measure, and says of no other data or shapes."""
        if self.measure != wanted.measure:
            return False
        if self.shape and wanted.shape and self.shape != wanted.shape:
            return False
        if self.split and wanted.split and self.split.startswith("test") != wanted.split.startswith("test"):
            return False
        return (self.split in TRAINING) == (wanted.split in TRAINING)


def _measure(spelt: str) -> str:
    """One name for all spellings. A bare mAP is COCO's, over overlaps from 0.5 to 0.95. A bare BLEU is BLEU-4."""
    spelt = spelt.removesuffix("_score")
    if overlaps := re.fullmatch(r"m?ap_?(?:iou_)?([\d._]+)", spelt):
        numbers = [float(number) for number in re.findall(r"\d*\.?\d+", overlaps[1])]
        percents = [round(100 * number if number < 1 else number) for number in numbers]
        return "map" if percents in ([50, 95], [50, 5, 95]) else f"map{'_'.join(map(str, percents))}"
    if order := re.fullmatch(r"bleu_?([1-3])", spelt):
        return f"bleu{order[1]}"
    for pattern, measure in _SYNONYMS.items():
        if re.fullmatch(pattern, spelt):
            return measure
    metric = reported_metric(spelt)
    return metric.name.lower() if metric else spelt


def common_metric(name: str) -> Metric | None:
    """The metric of a name such as ``eval_loss``, if it is one that needs no task to be known."""
    parsed = _Name.parse(name)
    if parsed.split in TRAINING or parsed.spelt == "average_precision":
        return None
    return CHECKED_METRICS.get(parsed.measure) or reported_metric(parsed.measure)


def is_of_training(name: str) -> bool:
    """Whether a name says that it is of the training data."""
    return _Name.parse(name).split in TRAINING


def is_held_out(name: str) -> bool:
    """Whether a name says that it is of test or validation data."""
    return _Name.parse(name).split in HELD_OUT


def score_names(names: Iterable[str], typed: str | None) -> list[str]:
    """Those of the columns or keys that fit the metric best, as it was ``typed``. With None, any that is known."""
    parsed = [_Name.parse(name) for name in names]
    generic = [
        name
        for name in parsed
        if name.spelt in _GENERIC and name.split not in TRAINING and (name.spelt or _is_unnamed_score(name))
    ]
    generic = _preferring(generic, lambda name: name.text.strip().lower() == "score")
    if typed is None:
        known = [name for name in parsed if common_metric(name.text)]
        plain = [name for name in generic if name.text.strip().lower() == "score"]
        return [name.text for name in plain or known or generic]
    wanted = _Name.parse(typed)
    fits = [name for name in parsed if name.fits(wanted)]
    if any(common_metric(name.text) for name in parsed):
        generic = [
            name for name in generic if name.spelt == "score"
        ]  # A "mean" may be that of the other metric.
    if wanted.split:
        fits = _preferring(fits, lambda name: name.text == typed)
    # A bare "loss" beside "eval_loss" is the training loss.
    fits = _preferring(fits, lambda name: name.split is not None)
    fits = _preferring(fits, lambda name: name.text == typed)
    fits = _preferring(fits, lambda name: "best" not in name.text.lower())
    fits = _preferring(fits, lambda name: name.spelt == wanted.spelt)
    return [name.text for name in fits or generic]


def _is_unnamed_score(name: _Name) -> bool:
    """Whether it is like ``eval_metric`` or ``mean``. ``epoch`` is not, nor ``test``, which may count items."""
    return re.search(r"(?i)(metric|mean)$", name.text) is not None


def _preferring(names: list[_Name], is_better: Callable[[_Name], bool]) -> list[_Name]:
    """The better names if there are any, and else all."""
    return [name for name in names if is_better(name)] or names


def resolve_metric(metric: Any, direction: str | None = None, bounds: str | None = None) -> Metric:
    """A known metric, or any other name with the ``direction`` that is better and its ``bounds``."""
    from_name = isinstance(metric, str) and ":" not in re.sub(r"[\d.]:[\d.]", "", metric)
    if not from_name:
        from enoughdata._curves.tasks import get_metric

        known: Metric | None = get_metric(metric)
    else:
        known = known_metric(metric)
    if direction is not None and direction.lower() not in _IS_GREATER_BETTER:
        raise InputError(f"--direction is higher or lower, whichever is better; got {direction!r}.")
    if direction:
        greater = _IS_GREATER_BETTER[direction.lower()]
    elif known:
        greater = known.greater_is_better
    else:
        raise InputError(
            f"The metric {metric!r} is not known here. If it is spelt right, say which way is better and what "
            + remedy(
                cli="it can be, as in --direction higher --range 0,1.",
                python=f"it can be: enoughdata.Metric({metric!r}, greater_is_better=True, range=(0, 1)).",
            )
        )
    if known is None or known.greater_is_better != greater:
        lowest = -math.inf if greater else 0
        known = Metric(str(metric), greater_is_better=greater, range=(lowest, math.inf))
    if bounds is None:
        return known
    return replace(known, range=_bounds(bounds))


def _bounds(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, re.split(r"\s*(?:,|:|\.\.|to)\s*|\s+", text.strip("()[] ")))
    except ValueError:
        raise InputError(
            f"--range is the lowest and the highest score, such as 0,1 or 0,inf; got {text!r}."
        ) from None
    return low, high


def known_metric(name: str) -> Metric | None:
    """The metric of a name such as ``eval_loss``, ``metrics/mAP50(B)`` or ``run-a - val_acc``."""
    if found := common_metric(name):
        return found
    from enoughdata._curves.tasks import find_metric  # It needs scikit-learn, which is slow to import.

    return find_metric(_core(name))


def _core(name: str) -> str:
    """A name without its run, its data and its shapes: ``f1_macro`` of ``run-a - val/F1 macro``."""
    name = re.sub(r"\([a-z%]\)$", "", name.rpartition(" - ")[2].strip().lower()).strip()
    return re.sub(_PREFIXES, "", re.sub(r"[\s/-]+|\.(?!\d)", "_", name))


@dataclass(frozen=True)
class Scale:
    """The ``factor`` that turns scores as they were given into those of the ``metric``, and ``notes`` on that."""

    metric: Metric
    factor: float
    notes: list[Note]

    def goal(self, given: float | str | None, scores: np.ndarray) -> str | None:
        """The goal on the metric's scale. A bare number may be on either, so the one nearer the ``scores`` is meant."""
        if given is None:
            return None
        typed = str(given)
        if self.factor == 1 or not re.fullmatch(r"-?\d*\.?\d+", typed.strip()):
            return typed
        value = abs(float(typed))
        usual = float(np.nanmedian(scores))
        if not (value and usual):
            return typed
        nearer = min(value, value * abs(self.factor), key=lambda goal: abs(math.log(goal / usual)))
        return f"{nearer:.12g}"


def scale_of(scores: np.ndarray, metric: Metric) -> Scale:
    """Undo a minus sign that makes a score one to maximise or minimise, and percentages."""
    scores = scores[np.isfinite(scores)]
    factor = 1.0
    notes: list[Note] = []
    if not len(scores):
        return Scale(metric, factor, notes)
    lowest, highest = metric.range
    if lowest >= 0 and scores.max() <= 0 and scores.min() < 0:
        scores = -scores
        factor = -1.0
        said = f"The scores are negative, which {metric} never is, so their sign was dropped."
        notes.append(Note.info("sign_dropped", said))
    if metric.name == "BLEU" and highest == 100 and scores.max() <= 1:
        notes.append(Note.info("bleu_as_share", "BLEU was taken to run from 0 to 1."))
        return Scale(replace(metric, range=(0, 1)), factor, notes)
    if highest == 1:
        is_percent = scores.max() <= 100 and np.median(scores) > 1.5
    else:
        is_percent = is_rate(metric) and np.median(scores) > 2
    if is_percent:
        factor /= 100
        said = f"The scores were read as percentages: {scores[-1]:g} is {scores[-1] / 100:g}."
        notes.append(Note.info("scores_in_percent", said))
    return Scale(metric, factor, notes)


def outside(scores: np.ndarray, metric: Metric) -> np.ndarray:
    """Which scores the metric cannot take. A missing one is not among them."""
    return np.isinf(scores) | (scores < metric.range[0]) | (scores > metric.range[1])


def range_advice(metric: Metric) -> str:
    """What to do about a score outside the metric's range."""
    return f"The range of {metric} is {metric.range[0]:g} to {metric.range[1]:g}. " + remedy(
        cli="Check --metric, give another --range, or write all scores on one scale.",
        python="Check the metric, and give all scores on one scale.",
    )
