"""A forecast from a file of scores that were measured elsewhere."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._curves.curve import Curve
from enoughdata._curves.metrics import Metric
from enoughdata._data.origin import Origin
from enoughdata._errors import InputError, listing
from enoughdata._forecast.distribution import FEWEST_SIZES
from enoughdata._forecast.options import ForecastOptions
from enoughdata._notes import Note
from enoughdata._results.results import AnyResults
from enoughdata._scores.metric import (
    HELD_OUT,
    TRAINING,
    Scale,
    common_metric,
    is_of_training,
    known_metric,
    outside,
    range_advice,
    resolve_metric,
    scale_of,
    score_names,
)
from enoughdata._scores.models import labels_of, model_columns
from enoughdata._scores.output import file_in, with_score_files
from enoughdata._scores.results import GivenScores, results_of
from enoughdata._scores.sheet import SIZE_NAMES, Sheet, SheetFile, as_curve, read_sizes, words_of

_MOST_MODELS = 30
_METRIC_COLUMNS = ("metric", "metric_name", "measure", "key", "tag", "name", "variable")
_NO_SCORE = re.compile(
    r"(\w+_)?(seeds?|random_state|repeat|fold|run|trial|seconds|time|epochs?|steps?|column_\d+)"
)


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """The flags that say what a file holds."""

    metric: str | None = None
    direction: str | None = None
    range: str | None = None
    size_column: str | None = None
    score_columns: Sequence[str] = ()
    score_key: str | None = None
    unit: str | None = None
    by: Sequence[str] = ()
    ignore: Sequence[str] = ()
    have: float | None = None
    reading: dict[str, Any] = field(default_factory=dict)


def forecast_file(path: Path, given: FileOptions, options: ForecastOptions) -> AnyResults:
    """Forecast from a file with a row a fit. Several columns of scores, or one of models, give several curves."""
    path = file_in(path)
    file = SheetFile(path, given.reading)
    size, scored, of_columns = _columns(file.names, given, path.name)
    metric = _metric(given, scored[0])
    sheet = file.read([size, *scored])
    wanted, of_rows = _rows_of_the_score(sheet, given, given.metric or metric.name)
    sheet = sheet.where(wanted)

    have = given.have or _constant(sheet, "have")
    sizes = read_sizes(sheet, size, given.unit, have, given.reading.get("decimal"))
    is_amount = np.isfinite(sizes.values) & (sizes.values >= 0)
    _refuse(sheet, size, ~is_amount, "A size is an amount of training data.")
    table, scale = _scores(sheet, scored, metric, given)

    of_reader = sheet.notes
    if sizes.notes:
        # The sizes were read in another way, so the reader's remarks on their column no longer hold.
        of_reader = [note for note in of_reader if repr(size) not in note]
    notes = [*of_reader, *of_columns, *of_rows, *sizes.notes, *scale.notes]
    has_score = np.isfinite(table).any(axis=0)
    if not has_score.any():
        raise InputError(
            f"{path.name} has no scores yet. Fill in its column {scored[0]!r}, or let its runs finish."
        )
    if not has_score.all():
        first_line = sheet.lines[has_score.argmin()]
        said = f"Rows without a score were left out: {(~has_score).sum():,}, from line {first_line}."
        notes.append(Note.info("unscored_left_out", said))

    by, of_models = _by(sheet, given, {size, *scored}, sizes.values, has_score & (sizes.values > 0))
    notes += of_models
    curves, zero_shot = _curves(sheet, by, sizes.values, dict(zip(scored, table, strict=True)), scale.metric)
    short = [name for name, curve in curves.items() if len(curve.sizes) < FEWEST_SIZES]
    if 0 < len(short) < len(curves):
        said = f"Left out {listing(short)}: a forecast needs three sizes."
        notes.append(Note.warning("short_curves_left_out", said))
        curves = {name: curve for name, curve in curves.items() if name not in short}
    if len(curves) > _MOST_MODELS:
        raise InputError(
            f"{listing(by or scored)} tell {len(curves):,} models apart, and {_MOST_MODELS} can be compared. Keep the "
            "rows of the best, or pool a column with --ignore."
        )
    measured = GivenScores(
        curves=curves,
        source=Origin(path.name, given.reading),
        unit=sizes.unit,
        have=sizes.have,
        tested=int(_constant(sheet, "tested") or 0) or None,
        zero_shot=zero_shot,
        notes=notes,
    )
    goal = scale.goal(options.goal, table)
    return results_of(measured, replace(options, goal=goal), only_at=True)


def _scores(sheet: Sheet, scored: list[str], metric: Metric, given: FileOptions) -> tuple[np.ndarray, Scale]:
    """The checked scores on the metric's scale, of shape (columns, rows), and how they were brought to it."""
    table = np.array([sheet.numbers(name) for name in scored])
    if "score_file" in sheet.columns:
        files = sheet.columns["score_file"]
        table[0] = with_score_files(table[0], files, sheet.path, given.metric, given.score_key)
    scale = scale_of(table.ravel(), metric)
    table *= scale.factor
    for name, scores in zip(scored, table, strict=True):
        is_text = np.isnan(scores) & ~sheet.is_blank(name)
        _refuse(sheet, name, is_text, "Write a number, or leave it blank.")
        _refuse(sheet, name, outside(scores, scale.metric), range_advice(scale.metric), scores / scale.factor)
    return table, scale


def _curves(
    sheet: Sheet, by: list[str], sizes: np.ndarray, scores_by_column: dict[str, np.ndarray], metric: Metric
) -> tuple[dict[str, Curve], dict[str, float]]:
    """By model, its curve, and its score at size 0 if it has one. The columns ``by`` tell the models apart."""
    curves = {}
    zero_shot = {}
    for column, scores in scores_by_column.items():
        name_parts = [sheet.columns[name] for name in by]
        if len(scores_by_column) > 1 or not by:
            name_parts.append(np.full(len(scores), column))
        models = labels_of(name_parts)
        has_score = np.isfinite(scores)
        for model in dict.fromkeys(models[has_score]):
            own = has_score & (models == model)
            untrained = own & (sizes == 0)
            trained = own & ~untrained
            if untrained.any():
                zero_shot[model] = float(scores[untrained].mean())
            if trained.any():
                curves[model] = as_curve(sizes[trained], scores[trained], metric)
    if not curves:
        raise InputError(
            f"Every size in {sheet.path.name} is 0. A forecast needs scores after training, at three sizes."
        )
    never_trained = zero_shot.keys() - curves.keys()
    if len(never_trained) == 1:  # A base model, with a name of its own.
        zero_shot = dict.fromkeys(curves, zero_shot[never_trained.pop()]) | zero_shot
    return curves, zero_shot


def _find(name: str, columns: Sequence[str], source: str) -> str:
    if name in columns:
        return name
    from enoughdata._io.columns import find_column  # It needs pandas, which is slow to import.

    return find_column(name, columns, source)


def _columns(names: list[str], given: FileOptions, source: str) -> tuple[str, list[str], list[Note]]:
    """The column of the sizes and those of the scores, and a note if they were guessed."""

    def only(fits: list[str], what: str, flag: str) -> str:
        if len(fits) != 1:
            raise InputError(
                f"Say which column of {source} has the {what}, with {flag}. "
                f"Choose from {listing(fits or names, most=12)}."
            )
        return fits[0]

    if given.size_column:
        size = _find(given.size_column, names, source)
    else:
        by_name = ([name for name in names if re.fullmatch(fits, words_of(name))] for fits in SIZE_NAMES)
        size = only(next((fits for fits in by_name if fits), []), "sizes", "--size-column")
    scored = list(dict.fromkeys(_find(name, names, source) for name in given.score_columns))
    if not scored:
        others = [name for name in names if name != size and not re.search("__(MIN|MAX)$", name)]
        fits = score_names(others, given.metric)
        if len(fits) > 1:  # Beside "value", a column called "metric" names what was measured.
            fits = [name for name in fits if words_of(name) != "metric"]
        others = [name for name in others if not _NO_SCORE.fullmatch(words_of(name)) and name not in given.by]
        if not fits and given.metric and others:
            raise InputError(
                f"{source} has {listing(others, most=12)}, which is not {given.metric} on test data. Correct "
                "--metric, or name the column of the scores with --score-column."
            )
        fits = fits or [name for name in others if not is_of_training(name)]
        scored = [only(fits, "scores", "--score-column")]
    if size in scored:
        raise InputError(f"Column {size!r} cannot hold both the sizes and the scores. Name two columns.")
    is_size_sure = given.size_column or size.lower() == "n"
    is_score_sure = given.score_columns or scored[0].lower() == "score"
    if is_size_sure and is_score_sure:
        return size, scored, []
    said = f"Took {size!r} for the sizes and {listing(scored)} for the scores. --size-column and --score-column choose."
    return size, scored, [Note.info("columns_guessed", said)]


def _metric(given: FileOptions, column: str) -> Metric:
    if given.metric is None and given.direction is None and known_metric(column) is None:
        raise InputError("Say what the scores are with --metric, such as accuracy, mAP, WER or loss.")
    return resolve_metric(given.metric or column, given.direction, given.range)


def _rows_of_the_score(sheet: Sheet, given: FileOptions, metric: str) -> tuple[np.ndarray, list[Note]]:
    """In a long table, a column may say of which metric a row is, or that it is of the training data."""
    wanted = np.ones(len(sheet.lines), bool)
    notes = []
    for name in sheet.columns:
        if name in given.by or sheet.columns[name].dtype.kind == "f":
            continue
        cells = labels_of([sheet.columns[name]])
        values = list(dict.fromkeys(cells))
        if all(value.lower() in (*TRAINING, *HELD_OUT) for value in values):
            fits = [value for value in values if not is_of_training(value)]
        elif words_of(name) in _METRIC_COLUMNS and any(map(common_metric, values)):
            fits = [given.score_key] if given.score_key in values else score_names(values, metric)
        else:
            continue
        if not fits:
            raise InputError(
                f"Column {name!r} has {listing(values, most=12)}, so no row holds {metric} on test data. Correct "
                f"--metric, or give --by {name!r} to use them all the same."
            )
        if len(fits) < len(values):
            wanted &= np.isin(cells, fits)
            notes.append(Note.info("rows_chosen", f"Took only the rows whose {name!r} is {listing(fits)}."))
    return wanted, notes


def _constant(sheet: Sheet, name: str) -> float | None:
    """The positive number that a column has in every row, as ``measure`` and ``subsets`` write some."""
    if name not in sheet.columns:
        return None
    values = sheet.numbers(name)
    if values[0] > 0 and (values == values[0]).all():
        return float(values[0])
    return None


def _by(
    sheet: Sheet, given: FileOptions, used: set[str], sizes: np.ndarray, rows: np.ndarray
) -> tuple[list[str], list[Note]]:
    """The columns that tell the models apart. Others that do so within a model are never pooled in silence."""
    named = [_find(name, list(sheet.columns), sheet.path.name) for name in given.by]
    ignored = [_find(name, list(sheet.columns), sheet.path.name) for name in given.ignore]
    others = [name for name in sheet.columns if name not in {*used, *named, *ignored}]
    found, notes = model_columns(
        {name: sheet.columns[name][rows] for name in others},
        sizes[rows],
        [sheet.columns[name][rows] for name in named],
    )
    if found:
        said = (
            f"{listing(found)} {'tell' if found[1:] else 'tells'} models apart, so each has its own curve. If they "
            f"are repeats of one model, give --ignore {found[0]!r}."
        )
        notes.append(Note.info("models_told_apart", said))
    return [*named, *found], notes


def _refuse(
    sheet: Sheet, name: str, wrong: np.ndarray, remedy: str, values: np.ndarray | None = None
) -> None:
    """Name the first cell of a column that is marked ``wrong``, if any is. ``values`` replace the column's own."""
    if not wrong.any():
        return
    if values is None:
        values = sheet.columns[name]
    row = int(wrong.argmax())
    value = values[row]
    if isinstance(value, str):
        shown = repr(value)
    elif value is None or np.isnan(value):
        shown = "missing"
    else:
        shown = f"{value:g}"
    raise InputError(
        f"Line {sheet.lines[row]} of {sheet.path.name} (data row {row + 1}): {name} is {shown}. {remedy}"
    )
