"""Predictions that the user made elsewhere, and how their score varies between test sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import binom

from enoughdata._curves.arguments import check_lengths, rows_where
from enoughdata._curves.metrics import Metric
from enoughdata._curves.predictions import Predictions, Scorer, scorer_of
from enoughdata._curves.splits import group_codes
from enoughdata._curves.targets import as_target, has_target, plain_target, time_to_event
from enoughdata._curves.tasks import choose_task, get_metric
from enoughdata._curves.tasks._task import Task, are_class_codes
from enoughdata._curves.tasks.classification import Classification
from enoughdata._errors import InputError, count, listing, option
from enoughdata._io.columns import find_column, is_numeric
from enoughdata._io.identifiers import names_units, unit_columns
from enoughdata._io.marks import without_marks
from enoughdata._io.tables.files import read_together
from enoughdata._io.tables.frames import typed_together
from enoughdata._io.tables.source import ReadOptions
from enoughdata._notes import Note
from enoughdata.size._formulas import least_size, refuse_unused, whole

# McNemar's power leaves out the counts of discordant examples that are less likely than this.
_TAIL = 1e-9

_RESAMPLES = 400  # They give a standard error to within 4%.
_FEWEST_RESAMPLES = 100

_FEWEST_ROWS = 20
_FEWEST_GROUPS = 10


def mcnemar_power(examples: int, gap: float, disagreement: float, alpha: float) -> float:
    """The power of McNemar's exact test: Σ over m of P(m discordant examples) · P(the test rejects | m)."""
    m = np.arange(binom.ppf(_TAIL, examples, disagreement), binom.isf(_TAIL, examples, disagreement) + 1)
    critical = binom.ppf(alpha / 2, m, 0.5)
    critical -= binom.cdf(critical, m, 0.5) > alpha / 2
    losing = (disagreement - gap) / (2 * disagreement)
    rejects = binom.cdf(critical, m, losing) + binom.cdf(critical, m, 1 - losing)
    return float(binom.pmf(m, examples, disagreement) @ rejects)


@dataclass(frozen=True)
class Noise:
    """How a test score varies between test sets.

    ``variance`` is that of the score, or of a difference, times the number of test examples.

    Where the metric counts right answers, exact methods take a ``share`` instead: the score itself, or that of the
    examples on which two models disagree. The ``design_effect`` of groups then multiplies the size.
    """

    variance: float
    share: float | None = None
    design_effect: float = 1.0

    def size_for_width(self, width: float, level: float) -> int:
        """The size that gives an interval this width: (2z / width)² · variance, or for a share Wilson's."""
        z = ndtri((1 + level) / 2)
        if self.share is None:
            return whole((2 * z / width) ** 2 * self.variance)
        spread = self.share * (1 - self.share)
        independent = least_size(lambda n: 2 * z * math.sqrt(n * spread + z**2 / 4) / (n + z**2) <= width)
        return whole(independent * self.design_effect)

    def power(self, examples: int, gap: float, alpha: float) -> float:
        """The power of a two-sided, paired test: McNemar's for a share, and else by the normal approximation."""
        if self.share is not None:
            # Models that differ by the gap disagree on at least that share.
            return mcnemar_power(round(examples / self.design_effect), gap, max(self.share, gap), alpha)
        lead = gap * math.sqrt(examples / self.variance)
        bar = ndtri(1 - alpha / 2)
        return float(ndtr(lead - bar) + ndtr(-lead - bar))

    def size_for_gap(self, gap: float, power: float, alpha: float) -> int:
        """The smallest size at which the test has that power."""
        return least_size(lambda n: self.power(n, gap, alpha) >= power)


def measure_noise(
    scorer: Scorer,
    repeats: Sequence[Sequence[Predictions]],
    others: Sequence[Sequence[Predictions]] | None = None,
) -> Noise | None:
    """The noise of a score, by a bootstrap of the tested rows or groups. None if the score does not vary.

    Each of the ``repeats`` predicts a row once at most, since a test set will have one prediction a row. With the
    ``others`` of a second model on the same rows, the noise is that of the paired difference.
    """
    resamples = max(_RESAMPLES // len(repeats), _FEWEST_RESAMPLES)
    variances = []
    for seed, fits in enumerate(repeats):
        deviations = scorer.row_deviations(fits, resamples, seed)
        if others:
            deviations = deviations - scorer.row_deviations(others[seed], resamples, seed)
        variances.append(deviations.var() * sum(len(fit.rows) for fit in fits))
    variance = float(np.mean(variances))
    if variance <= 1e-20:
        return None
    if scorer.is_right is None:
        return Noise(variance)
    outcomes = _is_right(scorer, repeats)
    if others:
        outcomes -= _is_right(scorer, others)
    design_effect = 1.0
    if scorer.units.max() + 1 < len(scorer.units):  # Some rows share a group.
        design_effect = variance / outcomes.var()
    return Noise(variance, float(np.abs(outcomes).mean()), design_effect)


def _is_right(scorer: Scorer, repeats: Sequence[Sequence[Predictions]]) -> np.ndarray:
    """1 for each right prediction, and 0 for each wrong one."""
    assert scorer.is_right is not None
    return np.concatenate([scorer.is_right(fit.rows, fit.response) for fits in repeats for fit in fits]) * 1.0


@dataclass(frozen=True, eq=False)
class Tested:
    """The predictions of one or two models on the rows that have a target and a prediction from each."""

    scorer: Scorer
    models: list[Predictions]
    event_share: float | None
    rows_a_group: float | None


def tested(y: Any, models: list[Any], metric: str | Metric | None, groups: Any, event: Any) -> Tested:
    """Check the targets and the predictions against each other and against the metric."""
    if y is None:
        raise InputError(f"Predictions need their true values. Give {option('y')}.")
    if event is not None:
        y = time_to_event(y, event)
    y = as_target(y)
    models = list(map(as_target, models))
    for predictions in models:
        check_lengths(y, predictions=predictions, groups=groups)
    known = np.all([has_target(values) for values in (y, *models)], axis=0)
    if known.sum() < _FEWEST_ROWS:
        raise InputError(
            f"Only {known.sum()} rows have both a true value and a prediction, and it takes {_FEWEST_ROWS}. "
            "Give more, or assume the figures."
        )
    y = plain_target(y[known])
    models = [plain_target(predictions[known]) for predictions in models]
    scorer = None if metric is None else get_metric(metric)
    kind, guessed = choose_task(y, None, scorer)
    if guessed and _predict_codes(y, models):
        kind = Classification
    scorer = scorer or kind.metrics[0]
    if kind is Classification and scorer.response == "predict":
        task, y, models = _as_classes(y, models, scorer)
    else:
        task = kind.of(y)
        models = [_as_scores(task, predictions, scorer) for predictions in models]
    units = None
    rows_a_group = None
    if groups is not None:
        units = group_codes(rows_where(groups, known))
        group_count = units.max() + 1
        if group_count < _FEWEST_GROUPS:
            raise InputError(
                f"{group_count} groups are too few to tell how groups differ: it takes {_FEWEST_GROUPS}. "
                f"Give more, or assume {option('group_size')} and {option('icc')}."
            )
        rows_a_group = len(y) / group_count
    events = task.events(y)
    event_share = None if events is None else events / len(y)
    fits = [Predictions(0, np.arange(len(y)), predictions) for predictions in models]
    return Tested(scorer_of(task, scorer, y, None, units), fits, event_share, rows_a_group)


def _has_fractions(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool((values % 1).any())


def _predict_codes(y: np.ndarray, models: list[np.ndarray]) -> bool:
    """Whether ``y`` numbers classes, and each prediction is one of them."""
    return are_class_codes(y) and all(np.isin(predictions, y).all() for predictions in models)


def _as_classes(
    y: np.ndarray, models: list[np.ndarray], metric: Metric
) -> tuple[Task, np.ndarray, list[np.ndarray]]:
    """Predicted classes, typed together with the true ones, as codes."""
    has_columns = any(predictions.ndim > 1 for predictions in models)
    if has_columns or (any(map(_has_fractions, models)) and not _has_fractions(y)):
        raise InputError(
            f"The metric {metric} needs predicted classes, and these look like probabilities or quantities. Choose "
            f"another, such as {option('metric', 'roc_auc')} or r2."
        )
    y, joined, _ = typed_together(y, np.concatenate([p.astype(np.result_type(*models)) for p in models]), "y")
    if not np.isin(joined, y).any():
        raise InputError(
            f"The true classes are {listing(np.unique(y))}, but the predicted ones are "
            f"{listing(np.unique(joined))}. Write both in the same way."
        )
    y, joined = Classification.for_models(y, joined)
    task = Classification.of(y, joined)
    return task, y, np.split(task.strata(joined), len(models))


def _as_scores(task: Task, predictions: np.ndarray, metric: Metric) -> np.ndarray:
    """Numbers as they are; for classes, a column for each. One column of two classes is the positive one's."""
    if predictions.dtype.kind == "U":
        raise InputError(
            f"The metric {metric} needs numbers as predictions, and these hold {predictions.flat[0].item()!r}. "
            "Give the scores, or choose a metric of classes such as accuracy."
        )
    scores = predictions.astype(float)
    classes = task.class_names
    if classes and metric.response == "probabilities" and (scores.min() < 0 or scores.max() > 1):
        raise InputError(f"The metric {metric} needs probabilities, from 0 to 1. Convert the predictions.")
    if classes and scores.ndim == 1 and task.positive_class is not None:
        return np.column_stack([scores if name == task.positive_class else 1 - scores for name in classes])
    if classes and scores.shape[1:] != (len(classes),):
        raise InputError(
            f"With {len(classes)} classes, the metric {metric} needs a score for each, in sorted order. Give "
            "those, or predicted classes and a metric such as accuracy."
        )
    return scores


def read_predictions(
    path: Path | None,
    reading: dict[str, Any],
    models: int,
    target: str | None,
    predictions: list[str] | None,
    group: str | None,
    event: str | None,
) -> tuple[dict[str, Any], list[Note]]:
    """Read a file of predictions into the arguments of `for_interval` or `for_comparison`, with the reader's notes.

    Unless they are named, the predictions of the ``models`` are the columns that have no other role.
    """
    if path is None:
        refuse_unused(
            "Without a file", y=target, predictions=predictions or None, groups=group, event=event, **reading
        )
        return {}, []
    options = ReadOptions(**reading)
    predictions = predictions or []
    label_columns = [name for name in (target, *predictions) if name]
    (table,), notes = read_together([path], options, labels=label_columns, skip=())
    frame = table.frame
    if target is None:
        raise InputError(
            f"Name the true values with --target. The columns are {listing(frame.columns, most=20)}."
        )
    named = {"y": target, "groups": group, "event": event}
    roles = {role: find_column(name, frame.columns, path.name) for role, name in named.items() if name}
    names = [find_column(name, frame.columns, path.name) for name in predictions]
    others = [name for name in frame if name not in (*roles.values(), *names)]
    if group is None:
        units = unit_columns(frame[others], no_inputs=others)
        if units:
            roles["groups"] = str(units[0].name)
            text = f"Rows with one value of {units[0].name!r} were taken to belong together; --group names another."
            notes.append(Note.info("group_guessed", text))
    if event is None:
        labels = without_marks([frame[roles["y"]]], roles["y"], options.marks)
        frame[roles["y"]] = labels.parts[0]
        notes += labels.notes
    if not names:
        names = [name for name in others if name not in roles.values()]
        if len(names) > models:
            names = _may_predict(frame[names], frame[roles["y"]])
            text = f"Took {listing(names)} for the predictions; --predictions names others."
            notes.append(Note.info("predictions_guessed", text))
    if len(names) != models:
        raise InputError(
            f"This needs {count(models, 'column')} of predictions, each named with --predictions. The columns are "
            f"{listing(frame.columns, most=20)}."
        )
    notes += _check_gaps(frame[[roles["y"], *names]], path)
    if "groups" in roles:
        blanks = int(frame[roles["groups"]].isna().sum())
        if blanks:
            raise InputError(
                f"Column {roles['groups']!r} is blank in {count(blanks, 'row')}, so their group is unknown. Write "
                "the group on every row."
            )
    columns = [frame[name] for name in names]
    given = {role: frame[name] for role, name in roles.items()}
    return given | {"predictions": columns if models > 1 else columns[0]}, notes


def _check_gaps(values: pd.DataFrame, path: Path) -> list[Note]:
    """Refuse a column without values, and note the rows that lack one."""
    is_gap = values.isna() | values.isin([math.inf, -math.inf])
    empty = is_gap.columns[is_gap.all()]
    if len(empty):
        raise InputError(f"Column {empty[0]!r} of {path.name} has no values. Fill it in, or name another.")
    gaps = int(is_gap.any(axis=1).sum())
    if not gaps:
        return []
    text = f"{count(gaps, 'row lacks', 'rows lack')} a true value or a prediction, and went unused."
    return [Note.info("incomplete_rows", text)]


def _may_predict(frame: pd.DataFrame, y: pd.Series) -> list[str]:
    """The columns that hold numbers or the true classes, and so are neither identifiers nor remarks."""
    return [
        name
        for name, column in frame.items()
        if not names_units(name)
        and column.count()
        and (is_numeric(column.dtype) or column.isin(y.dropna()).any())
    ]
