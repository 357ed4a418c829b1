"""The manifest that ``subsets`` writes, and the scores that its jobs have left."""

from pathlib import Path

import numpy as np

from enoughdata._errors import InputError
from enoughdata._reading._encodings import decode
from enoughdata._scores._output import read_score

MANIFEST, SCORES = "manifest.csv", "scores.csv"
COLUMNS = ("run", "n", "seed", "train", "test", "score_file", "score", "have", "tested")


def file_in(path: Path) -> Path:
    """The path itself, or for the folder of ``subsets`` or ``measure`` the file of its runs."""
    if not path.is_dir():
        return path
    for name in (SCORES, MANIFEST):
        if (path / name).is_file():
            return path / name
    raise InputError(f"{path} is a folder without a {MANIFEST} or a {SCORES}. Give the file of your scores.")


def with_score_files(
    scores: np.ndarray, files: np.ndarray, manifest: Path, metric: str | None, key: str | None
) -> np.ndarray:
    """The ``scores``, with each gap filled from its file if that exists. The folder may have been moved."""
    scores = scores.copy()
    for row in np.flatnonzero(np.isnan(scores)):
        given = Path(str(files[row]))
        # What lies at the old place of a folder that was moved may be of other subsets.
        is_ours = given.parts[-3:-2] == ("runs",) and given.name == "score"
        file = manifest.parent.joinpath(*given.parts[-3:]) if is_ours else manifest.parent / given
        if file.is_file():
            text = decode(file.read_bytes()).strip()
            try:
                scores[row] = read_score(text, metric, key) if text else np.nan
            except InputError as error:
                raise InputError(f"In {file}: {error}") from None
    return np.where(np.isinf(scores), np.nan, scores)
