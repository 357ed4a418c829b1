"""Telling apart the models in one file, and where their curves cross."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from enoughdata._forecast._bins import FEWEST_SIZES
from enoughdata._forecast._distribution import Forecast
from enoughdata._scores._sizes import words_of
from enoughdata.curves._statistics import Estimate
from enoughdata.report._measured import Crossing

_REPEATS = re.compile(
    r"(\w+_)?(seeds?|random_state|rep|repeat|repetition|replicate|fold)(_?(id|no|index|idx))?"
)
_NUMBERED = re.compile(r"(?i)(run|trial|seed|rep|repeat|fold|split)[ _-]?\d+")
_CROSSING_REACH = 32
_LEVELS = ((np.arange(40) + 0.5) / 40).tolist()


def model_columns(
    columns: Mapping[str, np.ndarray], sizes: np.ndarray, named: Sequence[np.ndarray]
) -> tuple[list[str], list[str]]:
    """The columns, beyond the ``named``, whose values each have a curve; and a note on each that was pooled."""
    found, notes, known = [], [], list(named)
    for name, values in columns.items():
        texts = labels_of([values])
        spans = {text: set(sizes[texts == text]) for text in dict.fromkeys(texts)}
        is_repeat = _REPEATS.fullmatch(words_of(name)) or all(map(_NUMBERED.fullmatch, spans))
        recurs = sum(len(spans[text]) > 1 for text in texts) > len(texts) / 2
        if len(spans) < 2 or is_repeat or not recurs or words_of(name) in ("seconds", "time"):
            continue
        if known and len(set(labels_of([*known, values]))) == len(set(labels_of(known))):
            continue  # It only describes the models that are already told apart.
        counts_up = set(spans) in ({str(k + start) for k in range(len(spans))} for start in (0, 1))
        # A setting that follows the size, or a coarse measurement, fills few of the pairs of a value and a size.
        is_side_by_side = sum(map(len, spans.values())) > len(set(sizes))
        has_curves = sum(len(spans[text]) >= FEWEST_SIZES for text in texts) >= 0.75 * len(texts)
        if is_side_by_side and has_curves and not counts_up:
            found.append(name)
            known.append(values)
        else:
            notes.append(
                f"Column {name!r} has {len(spans):,} values, and all were taken for one model. If they are "
                f"different ones, give --by {name!r}."
            )
    return found, notes


def labels_of(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Each row's values as one text."""

    def text(value: object) -> str:
        if value is None or value != value:
            return "(blank)"
        return f"{value:.12g}" if isinstance(value, float) else str(value)

    return np.array([", ".join(map(text, row)) for row in zip(*columns, strict=True)], object)


def crossing(ahead: str, behind: str, futures: Mapping[str, Forecast], today: float) -> Crossing:
    """Pair every quantile curve of one forecast with every one of the other, as if their errors were independent."""
    first, second = futures[ahead], futures[behind]
    sign, sizes = first.curve.metric.sign, np.geomspace(today, _CROSSING_REACH * today, 121)
    lead, chase = (
        sign * future._scores(np.log2(sizes / future.curve.sizes[-1]), _LEVELS) for future in (first, second)
    )
    is_past = (chase[:, :, None] > lead[:, None, :]).reshape(len(sizes), -1)
    # Curves that cross and cross back have not changed places.
    stays_past = np.logical_and.accumulate(is_past[::-1])[::-1]
    where = sizes[stays_past.argmax(axis=0)][stays_past[-1]]
    return Crossing(
        ahead=ahead,
        behind=behind,
        chance=float(stays_past[-1].mean()),
        size=Estimate(*np.quantile(where, [0.5, 0.05, 0.95]).tolist()) if len(where) else None,
        until=float(sizes[-1]),
        crossed_at=_crossed_at(first, second),
    )


def _crossed_at(first: Forecast, second: Forecast) -> float | None:
    """The last size at which the measured means change places, interpolated in log n."""
    one, other = first.curve, second.curve
    sizes = np.union1d(one.sizes, other.sizes)
    sizes = sizes[
        (sizes >= max(one.sizes[0], other.sizes[0])) & (sizes <= min(one.sizes[-1], other.sizes[-1]))
    ]
    means = [np.interp(np.log(sizes), np.log(curve.sizes), curve.mean) for curve in (one, other)]
    lead = one.metric.sign * (means[0] - means[1])
    if not len(trailing := np.flatnonzero(lead < 0)) or trailing[-1] == len(sizes) - 1:
        return None
    around = slice(trailing[-1], trailing[-1] + 2)
    return float(np.exp(np.interp(0, lead[around], np.log(sizes[around]))))
