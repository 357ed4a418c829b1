"""A forecast from a file of scores that were measured elsewhere."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._curves.metrics import Metric
from enoughdata._data.origin import Origin
from enoughdata._errors import InputError, listing
from enoughdata._forecast.distribution import FEWEST_SIZES
from enoughdata._forecast.options import ForecastOptions
from enoughdata._results.results import AnyResults
from enoughdata._scores.metric import (
    HELD_OUT,
    TRAINING,
    common_metric,
    is_of_training,
    known_metric,
    outside,
    range_advice,
    resolve_metric,
    scale_of,
    score_names,
)
from enoughdata._scores.models import model_columns
from enoughdata._scores.output import file_in, with_score_files
from enoughdata._scores.results import GivenScores, labels_of, results_of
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
    """Each row is one fit. Several columns of scores, or a column of models, give several curves."""
    file = SheetFile(path := file_in(path), given.reading)
    size, scored, notes = _columns(file.names, given, path.name)
    metric = _metric(given, scored[0])
    sheet = file.read([size, *scored])
    wanted, of_rows = _rows_of_the_score(sheet, given, given.metric or metric.name)
    sheet = sheet.where(wanted)
    notes += of_rows
    known = {name: _constant(sheet, name) for name in ("have", "tested")}
    sizes = read_sizes(sheet, size, given.unit, given.have or known["have"], given.reading.get("decimal"))
    _refuse(
        sheet,
        size,
        ~(np.isfinite(sizes.values) & (sizes.values >= 0)),
        "A size is an amount of training data.",
    )

    table = np.array([sheet.numbers(name) for name in scored])
    if "score_file" in sheet.columns:
        table[0] = with_score_files(
            table[0], sheet.columns["score_file"], path, given.metric, given.score_key
        )
    scale = scale_of(table.ravel(), metric)
    table *= scale.factor
    for name, scores in zip(scored, table, strict=True):
        is_text = np.isnan(scores) & ~sheet.is_blank(name)
        _refuse(sheet, name, is_text, "Write a number, or leave it blank.")
        _refuse(sheet, name, outside(scores, scale.metric), range_advice(scale.metric), scores / scale.factor)
    notes = [*_without_units(sheet.notes, size, bool(sizes.notes)), *notes, *sizes.notes, *scale.notes]
    kept = np.isfinite(table).any(axis=0)
    if not kept.any():
        raise InputError(
            f"{path.name} has no scores yet. Fill in its column {scored[0]!r}, or let its runs finish."
        )
    if not kept.all():
        notes.append(
            f"Rows without a score were left out: {(~kept).sum():,}, from line {sheet.lines[kept.argmin()]}."
        )

    by, of_models = _by(sheet, given, {size, *scored}, sizes.values, kept & (sizes.values > 0))
    curves, zero_shot = {}, {}
    for column, scores in zip(scored, table, strict=True):
        parts = [sheet.columns[name] for name in by] + [np.full(len(scores), column)] * bool(
            scored[1:] or not by
        )
        models, has_score = labels_of(parts), np.isfinite(scores)
        for model in dict.fromkeys(models[has_score]):
            if (untrained := (own := has_score & (models == model)) & (sizes.values == 0)).any():
                zero_shot[model] = float(scores[untrained].mean())
            if (trained := own & ~untrained).any():
                curves[model] = as_curve(sizes.values[trained], scores[trained], scale.metric)
    if not curves:
        raise InputError(
            f"Every size in {path.name} is 0. A forecast needs scores after training, at three sizes."
        )
    if len(untrained_only := zero_shot.keys() - curves.keys()) == 1:  # A base model, with a name of its own.
        zero_shot = dict.fromkeys(curves, zero_shot[untrained_only.pop()]) | zero_shot
    short = [name for name, curve in curves.items() if len(curve.sizes) < FEWEST_SIZES]
    if 0 < len(short) < len(curves):
        of_models.append(f"Left out {listing(short)}: a forecast needs three sizes.")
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
        tested=int(known["tested"] or 0) or None,
        zero_shot=zero_shot,
        notes=[*notes, *of_models],
    )
    goal = scale.goal(None if options.goal is None else str(options.goal), table)
    return results_of(measured, replace(options, goal=goal), only_at=True)


def _find(name: str, columns: Sequence[str], source: str) -> str:
    if name in columns:
        return name
    from enoughdata._io.columns import find_column  # It needs pandas, which is slow to import.

    return find_column(name, columns, source)


def _columns(names: list[str], given: FileOptions, source: str) -> tuple[str, list[str], list[str]]:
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
        size = only(next(filter(None, by_name), []), "sizes", "--size-column")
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
    is_guessed = (not given.size_column and size.lower() != "n") or (
        not given.score_columns and scored[0].lower() != "score"
    )
    note = f"Took {size!r} for the sizes and {listing(scored)} for the scores. --size-column and --score-column choose."
    return size, scored, [note] if is_guessed else []


def _metric(given: FileOptions, column: str) -> Metric:
    if given.metric is None and given.direction is None and known_metric(column) is None:
        raise InputError("Say what the scores are with --metric, such as accuracy, mAP, WER or loss.")
    return resolve_metric(given.metric or column, given.direction, given.range)


def _rows_of_the_score(sheet: Sheet, given: FileOptions, metric: str) -> tuple[np.ndarray, list[str]]:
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
            notes.append(f"Took only the rows whose {name!r} is {listing(fits)}.")
    return wanted, notes


def _constant(sheet: Sheet, name: str) -> float | None:
    """What ``measure`` and ``subsets`` write in every row."""
    values = sheet.numbers(name) if name in sheet.columns else np.zeros(1)
    return float(values[0]) if values[0] > 0 and (values == values[0]).all() else None


def _without_units(notes: list[str], size: str, is_reread: bool) -> list[str]:
    """The reader's remarks on the sizes no longer hold once they were read in another way."""
    return [note for note in notes if not (is_reread and repr(size) in note)]


def _by(
    sheet: Sheet, given: FileOptions, used: set[str], sizes: np.ndarray, rows: np.ndarray
) -> tuple[list[str], list[str]]:
    """The columns that tell the models apart. Others that do so within a model are never pooled in silence."""
    named, ignored = (
        [_find(name, list(sheet.columns), sheet.path.name) for name in names]
        for names in (given.by, given.ignore)
    )
    others = [name for name in sheet.columns if name not in {*used, *named, *ignored}]
    found, notes = model_columns(
        {name: sheet.columns[name][rows] for name in others},
        sizes[rows],
        [sheet.columns[name][rows] for name in named],
    )
    if found:
        notes.append(
            f"{listing(found)} {'tell' if found[1:] else 'tells'} models apart, so each has its own curve. If they "
            f"are repeats of one model, give --ignore {found[0]!r}."
        )
    return [*named, *found], notes


def _refuse(
    sheet: Sheet, name: str, wrong: np.ndarray, remedy: str, values: np.ndarray | None = None
) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        value = (sheet.columns[name] if values is None else values)[row]
        is_blank = value is None or value != value
        shown = "missing" if is_blank else repr(value) if isinstance(value, str) else f"{value:g}"
        raise InputError(
            f"Line {sheet.lines[row]} of {sheet.path.name} (data row {row + 1}): {name} is {shown}. {remedy}"
        )
