"""What every reader of labelled images gives."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from enoughdata._errors import remedy
from enoughdata._kinds.images.reading._images import ImageFiles


@dataclass(frozen=True, eq=False)
class LabelledImages:
    """Images with their labels, and what the user should know about how they were read.

    Attributes
    ----------
    images : n images, decoded on demand, or a uint8 array of shape (n, H, W) or (n, H, W, 3)
    labels : array of shape (n,)
    is_test : n booleans, or None without a ready-made test set
    target : what the labels are called
    notes : sentences that tell of every guess
    warnings : sentences that tell of what was left out or may be wrong
    boxes : array of shape (n, 4), or None without boxes
        Left, top, right and bottom of each image's first box, in its pixels; NaN where it has none.
    frame : the images' rows, if they came from a table
    value_range : the values that were taken for black and white, if the images came from arrays
    rows, lines : for a table, the position of each image's row, and the line in the file of each of the table's rows
    """

    images: ImageFiles | np.ndarray
    labels: np.ndarray
    is_test: np.ndarray | None
    target: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    boxes: np.ndarray | None = None
    frame: pd.DataFrame | None = None
    value_range: tuple[float, float] | None = None
    rows: np.ndarray | None = None
    lines: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"<{len(self.labels):,} labelled images{'' if self.boxes is None else ' with boxes'}>"


def column_option() -> str:
    """The option that chooses the column or array of images, in the caller's terms."""
    return remedy(cli="--image-column", python="column=")


def tested_split(splits: set[str | None]) -> str | None:
    """Which of the ready-made splits is the test set. Beside a test set, validation rows are trained on."""
    return next((split for split in ("test", "validation") if {split, "train"} <= splits), None)
