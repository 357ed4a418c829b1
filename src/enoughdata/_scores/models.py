"""Several models in one file of scores: which columns tell them apart, and where their curves cross."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from enoughdata._curves.curve import Curve, Estimate
from enoughdata._forecast.distribution import FEWEST_SIZES
from enoughdata._notes import Note
from enoughdata._results.results import Crossing, ModelForecast
from enoughdata._scores.sheet import words_of

_NAME_OF_REPEATS = re.compile(
    r"(\w+_)?(seeds?|random_state|rep|repeat|repetition|replicate|fold)(_?(id|no|index|idx))?"
)
_NUMBERED_REPEAT = re.compile(r"(?i)(run|trial|seed|rep|repeat|fold|split)[ _-]?\d+")
_CROSSING_REACH = 32  # Times the largest size.
_LEVELS = ((np.arange(40) + 0.5) / 40).tolist()


def model_columns(
    columns: Mapping[str, np.ndarray], sizes: np.ndarray, named: Sequence[np.ndarray]
) -> tuple[list[str], list[Note]]:
    """The columns, beyond the ``named``, whose values each have a curve; and a note on each doubtful one."""
    found = []
    notes = []
    known = list(named)
    for name, values in columns.items():
        cells = labels_of([values])
        sizes_of = {cell: set(sizes[cells == cell]) for cell in dict.fromkeys(cells)}
        counts = np.array(
            [len(sizes_of[cell]) for cell in cells]
        )  # For each row, how many sizes its value has.
        if len(sizes_of) < 2 or _is_about_runs(name, list(sizes_of)) or (counts > 1).mean() <= 0.5:
            continue
        if known and len(set(labels_of([*known, values]))) == len(set(labels_of(known))):
            continue  # It only describes the models that are already told apart.

        # A setting that follows the size, or a coarse measurement, fills few of the pairs of a value and a size.
        is_side_by_side = sum(map(len, sizes_of.values())) > len(set(sizes))
        has_curves = (counts >= FEWEST_SIZES).mean() >= 0.75
        if is_side_by_side and has_curves and not _counts_up(set(sizes_of)):
            found.append(name)
            known.append(values)
        else:
            said = (
                f"Column {name!r} has {len(sizes_of):,} values, and all were taken for one model. If they are "
                f"different ones, give --by {name!r}."
            )
            notes.append(Note.warning("models_pooled", said))
    return found, notes


def labels_of(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Each row's values as one text."""
    return np.array([", ".join(map(_as_text, row)) for row in zip(*columns, strict=True)], object)


def _as_text(value: object) -> str:
    if value is None or value != value:
        return "(blank)"
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value)


def _is_about_runs(name: str, values: list[str]) -> bool:
    """Whether a column numbers the repeats or times the runs."""
    words = words_of(name)
    if words in ("seconds", "time") or _NAME_OF_REPEATS.fullmatch(words):
        return True
    return all(map(_NUMBERED_REPEAT.fullmatch, values))


def _counts_up(values: set[str]) -> bool:
    """Whether the values are 0, 1, 2, … or 1, 2, 3, …"""
    return any(values == set(map(str, range(start, start + len(values)))) for start in (0, 1))


def crossing(ahead: ModelForecast, behind: ModelForecast, today: float) -> Crossing:
    """Whether and where ``behind`` overtakes ``ahead``.

    Every quantile curve of one forecast is paired with every one of the other, as if their errors were independent.
    """
    sizes = np.geomspace(today, _CROSSING_REACH * today, 121)

    def quantile_curves(model: ModelForecast) -> np.ndarray:
        future = model.forecast.distribution
        return model.curve.metric.sign * future.scores(future.doublings(sizes), _LEVELS)

    is_past = quantile_curves(behind)[:, :, None] > quantile_curves(ahead)[:, None, :]
    is_past = is_past.reshape(len(sizes), -1)
    # Curves that cross and cross back have not changed places.
    stays_past = np.logical_and.accumulate(is_past[::-1])[::-1]
    overtakes = stays_past[-1]

    size = None
    if overtakes.any():
        where = sizes[stays_past.argmax(axis=0)][overtakes]
        size = Estimate(*np.quantile(where, [0.5, 0.05, 0.95]).tolist())
    return Crossing(
        ahead=ahead.name,
        behind=behind.name,
        chance=float(overtakes.mean()),
        size=size,
        until=float(sizes[-1]),
        crossed_at=_crossed_at(ahead.curve, behind.curve),
    )


def _crossed_at(ahead: Curve, behind: Curve) -> float | None:
    """The last size at which the measured means change places, interpolated in log n."""
    smallest = max(ahead.sizes[0], behind.sizes[0])
    largest = min(ahead.sizes[-1], behind.sizes[-1])
    sizes = np.union1d(ahead.sizes, behind.sizes)
    log_sizes = np.log(sizes[(smallest <= sizes) & (sizes <= largest)])

    def means(curve: Curve) -> np.ndarray:
        return np.interp(log_sizes, np.log(curve.sizes), curve.mean)

    lead = ahead.metric.sign * (means(ahead) - means(behind))
    trailing = np.flatnonzero(lead < 0)
    if not len(trailing) or trailing[-1] == len(lead) - 1:
        return None
    around = slice(trailing[-1], trailing[-1] + 2)
    return float(np.exp(np.interp(0, lead[around], log_sizes[around])))
