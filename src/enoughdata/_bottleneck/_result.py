"""From the score of each width to the effective dimension, and how sure that is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from enoughdata._bottleneck._sets import Predictions, Sets
from enoughdata._errors import option

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The paper has no rule. With this gain, ours gives its stated values on every image row of its Tables 4 and 5.
TOLERANCE = 0.035
# In the paper's tables, the effective dimension keeps the baseline's score to within this.
_MOST_SHORTFALL = 0.1
_MOST_COPIED = 0.1  # Of the validation rows. Fewer add under 0.035 to a score of 0.65.
_RESAMPLES = 400


@dataclass(frozen=True, eq=False)
class EffectiveDimension:
    """The smallest bottleneck after which no further unit gains more than 0.035 in accuracy or R².

    Attributes
    ----------
    dimension : int
    low, high : int
        The range of the dimension over 90% of resamples of the validation rows.
    table : DataFrame
        One row a width: its ``score``, the ``nearest_neighbour`` score on its features and the ``baseline``
        without a bottleneck, all on validation rows. With a test set, the same again as ``test_score`` etc.
    metric : "accuracy" or "r2"
    doubts : tuple of sentences
        Why the answer is unclear, if it is.
    notes : tuple of sentences
        What was left out.
    """

    dimension: int
    low: int
    high: int
    table: pd.DataFrame
    metric: str
    doubts: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def baseline(self) -> float:
        """The validation score without a bottleneck."""
        return float(self.table["baseline"].iloc[0])

    @property
    def clear(self) -> bool:
        """Whether nothing casts doubt on the dimension."""
        return not self.doubts

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw both scores against the width."""
        from enoughdata.plots._widths import draw_widths

        return draw_widths(self.table.reset_index().to_dict("list"), self.dimension, self.metric, ax)

    def __repr__(self) -> str:
        head = f"Effective dimension {self.dimension}{'' if self.clear else ', unclear'} (by {self.metric})"
        return "\n".join(
            [head, self.table.to_string(float_format="{:.3f}".format), *self.doubts, *self.notes]
        )


def last_real_gain(scores: np.ndarray) -> np.ndarray:
    """The last width, counted from 1 along the last axis, to beat all narrower ones by more than the tolerance.

    A width can do all that a narrower one does, so a dip is a failed training and the step after it no gain.
    """
    gains = np.diff(np.maximum.accumulate(scores, axis=-1), axis=-1, prepend=-np.inf)
    return scores.shape[-1] - np.argmax(gains[..., ::-1] > TOLERANCE, axis=-1)


def judge(
    sets: Sets,
    baseline: Predictions,
    by_width: Sequence[Predictions],
    *,
    could_widen: bool,
    notes: Sequence[str],
    seed: int,
) -> EffectiveDimension:
    """The result, from predictions at widths 1, 2 and so on. Only the validation rows decide anything."""
    losses = np.array([sets.losses("validation", predicted["validation"]) for predicted in by_width])
    dimension, rows = int(last_real_gain(1 - losses.mean(axis=1))), losses.shape[1]
    weights = np.random.default_rng(seed).multinomial(rows, np.full(rows, 1 / rows), _RESAMPLES) / rows
    low, high = np.quantile(last_real_gain(1 - weights @ losses.T), [0.05, 0.95], method="nearest")
    low, high = min(int(low), dimension), max(int(high), dimension)

    table = _table(sets, baseline, by_width)
    kept, whole = table["score"].iloc[:dimension].max(), table["baseline"].iloc[0]
    best = min(sets.losses("validation", baseline["validation"]), *losses, key=np.mean)
    guessing = sets.losses("validation", sets.guesses("validation"))
    lopsided = guessing.mean() < 2 * TOLERANCE
    copied = sets.copied_share()
    doubts = {
        f"{copied:.0%} of the validation rows are duplicates or near-duplicates of training rows, so the scores "
        f"reward memory. Remove them, or keep copies together with {option('groups')}.": copied
        > _MOST_COPIED,
        f"One class has {1 - guessing.mean():.0%} of the rows, so accuracy can hardly tell widths apart.": lopsided,
        "No network clearly beats guessing, so the widths say little about the task.": (
            not lopsided and np.quantile(weights @ (guessing - best), 0.01) <= TOLERANCE
        ),
        f"With {rows:,} validation rows, it could be anything from {low} to {high}.": low < high,
        f"The score still climbs at width {len(table)}, the widest tried.": (
            could_widen and dimension == len(table)
        ),
        f"Width {dimension} scores {kept:.3f}, well below the baseline's {whole:.3f}: further dimensions "
        "add up to much, although none adds much alone.": whole - kept > _MOST_SHORTFALL,
    }
    metric = "accuracy" if sets.classes else "r2"
    found = tuple(doubt for doubt, applies in doubts.items() if applies)
    return EffectiveDimension(dimension, low, high, table, metric, found, tuple(notes))


def _table(sets: Sets, baseline: Predictions, by_width: Sequence[Predictions]) -> pd.DataFrame:
    def scores(predicted: Mapping[str, np.ndarray]) -> dict[str, float]:
        return {
            (f"test_{column}" if part == "test" else column): 1 - sets.losses(part, values).mean()
            for part in sets.held
            for column, values in [
                ("score", predicted[part]),
                ("nearest_neighbour", predicted[f"{part} neighbour"]),
                ("baseline", baseline[part]),
            ]
        }

    return pd.DataFrame(map(scores, by_width), index=pd.RangeIndex(1, len(by_width) + 1, name="width"))
