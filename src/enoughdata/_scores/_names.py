"""Which key or column holds the score that a metric names.

A name has a measure, such as ``mAP50``, and may say on which data and on which shapes it was taken. Only the
same measure fits, and never one of the training data.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from enoughdata.curves._metrics import CHECKED_METRICS, Metric
from enoughdata.curves._reported_metrics import reported_metric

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
}
_SHAPES = {"bbox": "box", "box": "box", "segm": "mask", "mask": "mask", "keypoints": "pose", "pose": "pose"}
_SHAPE_LETTERS = {"(b)": " box", "(m)": " mask", "(p)": " pose", "(%)": ""}
_GENERIC = ("score", "scores", "value", "result", "y", "")
_SYNONYMS = {
    r"acc|(top_?1_)?acc(uracy)?|acc(uracy)?_?(top)?_?1|top_?1|(sparse_)?categorical_accuracy": "accuracy",
    r"auc|auroc|auc_roc": "roc_auc",
    r"f1_score": "f1",
    r"m?ap|(mean_)?average_precision": "map",
}


@dataclass(frozen=True)
class _Name:
    """``spelt`` is the measure as it was written, and ``measure`` is the same for all of its spellings."""

    text: str
    spelt: str
    measure: str
    split: str | None
    shape: str | None

    @classmethod
    def parse(cls, text: str) -> "_Name":
        plain = re.sub(r"#\d+$", "", text.rpartition(" - ")[2].strip().lower())
        for letter, shape in _SHAPE_LETTERS.items():
            plain = plain.replace(letter, shape)
        words = re.findall(r"(?:[^\W_]|\.(?=\d))+", plain)
        splits = [word for word in words if word in TRAINING] + [word for word in words if word in HELD_OUT]
        shapes = [_SHAPES[word] for word in words if word in _SHAPES]
        spelt = "_".join(word for word in words if word not in {*splits, *_SHAPES, *_FILLERS})
        return cls(text, spelt, _measure(spelt), next(iter(splits), None), next(iter(shapes), None))

    def fits(self, wanted: "_Name") -> bool:
        if self.measure != wanted.measure:
            return False
        if self.shape and wanted.shape and self.shape != wanted.shape:
            return False
        if (
            self.split
            and wanted.split
            and (self.split in ("test", "testing")) != wanted.split.startswith("test")
        ):
            return False
        return (self.split in TRAINING) == (wanted.split in TRAINING)


def _measure(spelt: str) -> str:
    """A bare mAP is COCO's, which is averaged over overlaps from 0.5 to 0.95. A bare BLEU is BLEU-4."""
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
    if wanted.split:
        fits = _preferring(fits, lambda name: name.text == typed)
    # A bare "loss" beside "eval_loss" is the training loss.
    fits = _preferring(fits, lambda name: name.split is not None)
    fits = _preferring(fits, lambda name: name.text == typed)
    fits = _preferring(fits, lambda name: "best" not in name.text.lower())
    fits = _preferring(fits, lambda name: name.spelt == wanted.spelt)
    return [name.text for name in fits or generic]


def _is_unnamed_score(name: _Name) -> bool:
    """Such as ``eval_metric`` or ``mean``, but not ``epoch``, nor ``test``, which may count the test items."""
    return re.search(r"(?i)(metric|mean)$", name.text) is not None


def _preferring(names: list[_Name], is_better: Callable[[_Name], bool]) -> list[_Name]:
    return [name for name in names if is_better(name)] or names
