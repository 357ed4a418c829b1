"""Finding copies of one example: exact ones, near-duplicates, and augmented versions of a photo.

A model that is tested on a copy of what it learned from scores better than it will on new data. Each function
here returns one number an example. Copies share a number, and the numbers count up in order of first appearance.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from enoughdata._curves.near_duplicates import Search, plain_text, search_images, search_rows, search_texts
from enoughdata._io.columns import as_levels, as_numbers, is_numeric
from enoughdata._io.identifiers import identifiers_in

# Equal examples are copies if chance explains at most this share of them,
_FALSE_DISCOVERY_RATE = 0.1
# but never those that chance would repeat more often than this.
_MOST_CHANCE_REPEATS = 0.5
# The correlations between columns are taken from a sample.
_MOST_WEIGHED_COLUMNS = 200
_MOST_WEIGHED_ROWS = 2000
_FEWEST_FINE_VALUES = 50  # A column with this many different numbers is finely measured.
_FEWEST_COLUMNS_TO_HALVE = 12
# Many people write "thanks" or "ok, done". A text is long enough to be one person's from either of these.
_FEWEST_WORDS = 3
_FEWEST_CHARACTERS = 12
# Real data has a few near-duplicates by chance, and so few move no score by much.
_FEWEST_NEAR = 3
_LEAST_NEAR_SHARE = 0.03
_AUGMENTED = re.compile(r"(.+)\.rf\.[0-9A-Za-z]{16,}(\.\w+)?")


def copies_among_rows(frame: pd.DataFrame, tested: int = 0) -> np.ndarray:
    """Number the copies among a table's rows, whatever their identifiers say. The last ``tested`` are a test set.

    In a table of few, coarse columns, different people have equal rows. Those are no copies.
    """
    frame = frame.drop(columns=identifiers_in(frame))
    if not frame.shape[1]:
        return np.arange(len(frame))
    equal = pd.factorize(_row_hashes(frame))[0]
    exact = _beyond_chance(equal, lambda: _row_chances(frame, equal))
    return joined(exact, _near(equal, tested, lambda rows: search_rows(frame.iloc[rows])))


def copies_among_texts(texts: Sequence[str], tested: int = 0) -> np.ndarray:
    """Number the copies among texts. Case and punctuation do not matter, and a long text may differ in a few words."""
    equal, distinct = pd.factorize(np.array([plain_text(text) for text in texts], object))
    exact = _beyond_chance(equal, lambda: _text_chances(distinct)[equal])
    return joined(exact, _near(equal, tested, lambda rows: search_texts(distinct[equal[rows]])))


def copies_among_images(digests: Sequence[object], thumbnails: np.ndarray, tested: int = 0) -> np.ndarray:
    """Number the images that are equal, or were resized, saved again, mirrored or turned.

    ``digests`` identify their content. ``thumbnails`` are square, of shape (images, side, side, channels).
    """
    equal = pd.factorize(np.asarray(digests, object))[0]
    plain = _near(equal, tested, lambda rows: search_images(thumbnails[rows]))
    turned = _near(equal, tested, lambda rows: search_images(_in_one_orientation(thumbnails[rows])))
    return joined(equal, plain, turned)


def copies_among_names(names: Iterable[str]) -> np.ndarray:
    """Number the files that are named as augmented versions of one photo: Roboflow's ``NAME.rf.HASH.jpg``."""
    originals = []
    for position, name in enumerate(names):
        match = _AUGMENTED.fullmatch(PurePosixPath(name.replace("\\", "/")).name)
        originals.append(match[1] if match else position)
    return pd.factorize(np.array(originals, object))[0]


def joined(*numberings: np.ndarray) -> np.ndarray:
    """The sets that result when examples that share a number in any numbering belong together."""
    rows = np.arange(len(numberings[0]))
    pairs = [np.column_stack([rows, first_of_each(numbers)]) for numbers in numberings]
    return _linked(np.vstack(pairs), len(rows))


def first_of_each(numbers: np.ndarray) -> np.ndarray:
    """For each example, the position of the first one that has its number."""
    _, first, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    return first[inverse]


def _linked(pairs: np.ndarray, count: int) -> np.ndarray:
    """Number the sets of examples that chains of ``pairs`` connect."""
    graph = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return pd.factorize(connected_components(graph, directed=False)[1])[0]


def _beyond_chance(equal: np.ndarray, chances: Callable[[], np.ndarray]) -> np.ndarray:
    """The sets of ``equal`` examples that chance does not explain. The others are taken apart.

    ``chances`` gives the probability p that an unrelated example equals each one. Among n examples, one then
    recurs with probability 1 − exp(−n·p). From the least likely up, sets are accepted for as long as those
    probabilities sum to a small share of the sets that do recur.
    """
    rows = np.arange(len(equal))
    _, first, sizes = np.unique(equal, return_index=True, return_counts=True)
    if len(first) == len(rows):
        return rows
    repeats = len(rows) * chances()[first]
    order = np.argsort(repeats, kind="stable")
    expected = np.cumsum(1 - np.exp(-repeats[order]))
    observed = np.cumsum(sizes[order] > 1)
    passes = (expected <= _FALSE_DISCOVERY_RATE * observed) & (repeats[order] <= _MOST_CHANCE_REPEATS)
    is_copied = repeats <= repeats[order][passes].max(initial=-1)
    return pd.factorize(np.where(is_copied[equal], first[equal], rows))[0]


def _row_hashes(frame: pd.DataFrame) -> np.ndarray:
    values = {}
    for position, (_, column) in enumerate(frame.items()):
        values[position] = column.array if is_numeric(column.dtype) else as_levels(column)[0]
    return pd.util.hash_pandas_object(pd.DataFrame(values, copy=False), index=False).to_numpy()


def _row_chances(frame: pd.DataFrame, equal: np.ndarray) -> np.ndarray:
    """For each row, the product over the columns of the share of rows with its value.

    Correlated coarse columns agree together, so they share one factor between them. In a finely measured column,
    a row's own repeats would swamp that share, so they are left out of it.
    """
    frame = frame.iloc[:, :: -(-frame.shape[1] // _MOST_WEIGHED_COLUMNS)]
    codes = np.column_stack([_ordered_codes(column) for _, column in frame.items()])
    sample = pd.DataFrame(codes[:: 1 + len(frame) // _MOST_WEIGHED_ROWS])
    weights = 1 / np.square(sample.corr()).sum().clip(lower=1)
    fewest_fine_values = max(_FEWEST_FINE_VALUES, len(sample.drop_duplicates()) / 2)
    own_repeats = np.bincount(equal)[equal]

    chances = np.ones(len(frame))
    for position, (_, column) in enumerate(frame.items()):
        with_value = np.bincount(codes[:, position])[codes[:, position]]
        if is_numeric(column.dtype) and sample[position].nunique() >= fewest_fine_values:
            chances *= np.maximum((with_value - own_repeats) / len(frame), _resolution(column))
        else:
            chances *= (with_value / len(frame)) ** weights[position]
    return np.minimum(chances, _chances_from_halves(codes, equal))


def _chances_from_halves(codes: np.ndarray, equal: np.ndarray) -> np.ndarray:
    """For each row of a wide table, an upper bound on the chance that an unrelated row equals it.

    Where chance makes rows equal in all columns, it more often makes different rows equal in half of them. So a row
    that no different row matches in a half is as unlikely as such matches are rare, however its columns correlate.
    """
    if codes.shape[1] < _FEWEST_COLUMNS_TO_HALVE:
        return np.ones(len(equal))
    distinct = pd.DataFrame(codes[np.unique(equal, return_index=True)[1]])
    has_match = np.zeros(len(distinct), bool)
    for start in (0, 1):
        has_match |= distinct.iloc[:, start::2].duplicated(keep=False).to_numpy()
    bound = (has_match.sum() + 0.5) / len(distinct) ** 2
    return np.where(has_match, 1.0, bound)[equal]


def _resolution(column: pd.Series) -> float:
    """About the chance that two of a column's numbers are equal: their smallest step, as a share of their spread."""
    values = np.unique(as_numbers(column))
    values = values[np.isfinite(values)]
    return float(np.diff(values).min() / np.ptp(np.quantile(values, [0.1, 0.9])))


def _ordered_codes(column: pd.Series) -> np.ndarray:
    if is_numeric(column.dtype):
        return pd.factorize(column, sort=True, use_na_sentinel=False)[0]
    return as_levels(column)[0]


def _text_chances(distinct: Sequence[str]) -> np.ndarray:
    """For each text, the probability of its words under the frequencies of all words."""
    counts = Counter(word for text in distinct for word in text.split())
    total = counts.total()
    chances = np.ones(len(distinct))
    for position, text in enumerate(distinct):
        words = text.split()
        if len(words) >= _FEWEST_WORDS:
            chances[position] = np.prod([counts[word] / total for word in words])
        elif len(text) >= _FEWEST_CHARACTERS and not text.isascii():  # A script that has no spaces.
            chances[position] = 0
    return chances


def _near(equal: np.ndarray, tested: int, search: Callable[[np.ndarray], Search]) -> np.ndarray:
    """The sets of near-duplicates, if there are enough to matter. Of ``equal`` examples only the first is compared."""
    rows = np.unique(equal, return_index=True)[1]
    if len(rows) <= _FEWEST_NEAR:
        return np.arange(len(equal))
    searching = search(rows)
    checked, pairs = searching.sample()
    checked = rows[checked]
    pairs = np.sort(rows[pairs], axis=1)
    first_tested = len(equal) - tested
    across = pairs[(pairs[:, 0] < first_tested) & (pairs[:, 1] >= first_tested)]
    if not (_are_many(pairs, len(checked)) or _are_many(across, (checked >= first_tested).sum())):
        return np.arange(len(equal))
    if len(checked) < len(rows):
        pairs = rows[searching.everywhere()]
    return _linked(pairs, len(equal))


def _are_many(pairs: np.ndarray, checked: int) -> bool:
    return len(np.unique(pairs[:, 1])) >= max(_FEWEST_NEAR, _LEAST_NEAR_SHARE * checked)


def _in_one_orientation(thumbnails: np.ndarray) -> np.ndarray:
    """Each image mirrored and turned so that its brightness leans to the right, and less so downwards."""
    ramp = np.linspace(-1, 1, thumbnails.shape[1])
    oriented = np.empty_like(thumbnails)
    for position, image in enumerate(thumbnails):
        downwards = image.sum(axis=(1, 2)) @ ramp
        rightwards = image.sum(axis=(0, 2)) @ ramp
        if downwards < 0:
            image = image[::-1]
        if rightwards < 0:
            image = image[:, ::-1]
        if abs(downwards) > abs(rightwards):
            image = image.swapaxes(0, 1)
        oriented[position] = image
    return oriented
