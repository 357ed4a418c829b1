"""Adding unrelated and redundant columns to a table, and phrases to texts."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count, islice
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from enoughdata._errors import InputError, listing, need_at_least, need_choice, need_count, need_share

Noise = Literal["gaussian", "correlated", "salt_and_pepper"]
Redundancy = Literal["tight_frame", "repeated", "random"]

# Data made by default_rng(seed) must not come back as "noise" when the same seed is passed here.
_NOISE_STREAM = 7101
_FRAME_STREAM = 7102


def add_columns(
    X: Any,
    added: int,
    *,
    related_share: float = 0.0,
    noise: Noise = "gaussian",
    scale: float = 1.0,
    correlation: float = 0.5,
    redundancy: Redundancy = "tight_frame",
    random_state: int = 0,
) -> Any:
    """``X`` followed by unrelated columns, then by redundant ones. Call it before you split the rows.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n, p)
        Redundant columns are made from the numeric columns of a data frame.
    added : how many columns to add
    related_share : the share ν of them that is redundant, rounded to whole columns
    noise : the kind of unrelated column
        ``"gaussian"``: independent and normal, with standard deviation ``scale``. ``"correlated"``: the
        same, with ``correlation`` between any two. ``"salt_and_pepper"``: 0 or ``scale``, with equal chance.
    redundancy : how the matrix ``T`` of the redundant columns ``X Tᵀ`` is made
        ``"tight_frame"``: random, with ``TᵀT`` a multiple of the identity; for fewer than p columns no
        such matrix exists, and its rows are orthonormal. ``"repeated"``: copies of the columns in turn.
        ``"random"``: independent normal entries of variance 1/p.
    random_state : with one seed, fewer noise columns are the first of more, so comparisons are paired.

    Returns
    -------
    A new table of the kind given, of shape (n, p + added). In a data frame the new columns are named
    ``noise_1``, ... and ``redundant_1``, ...
    """
    need_count(0, added=added)
    need_share(related_share=related_share, correlation=correlation)
    need_at_least(0, scale=scale)
    need_choice("noise", noise, _NOISES)
    need_choice("redundancy", redundancy, _FRAMES)
    if not (isinstance(X, pd.DataFrame) or sparse.issparse(X)):
        X = np.asarray(X)
        if X.dtype.kind not in "biuf":
            raise InputError(f"X holds {X.dtype} values. Give numbers, or a data frame for mixed columns.")
    if X.ndim != 2:
        raise InputError(f"X must have the shape (rows, columns), but has {X.shape}. Reshape it first.")

    related = round(added * related_share)
    rng = np.random.default_rng([random_state, _NOISE_STREAM])
    unrelated_block = scale * _NOISES[noise](rng, (added - related, X.shape[0]), correlation).T
    rng = np.random.default_rng([random_state, _FRAME_STREAM])
    related_block = _combine(X, related, _FRAMES[redundancy], rng)

    if isinstance(X, pd.DataFrame):
        names = _fresh_names("noise", added - related, X) + _fresh_names("redundant", related, X)
        new = pd.DataFrame(np.hstack([unrelated_block, related_block]), index=X.index, columns=names)
        return pd.concat([X, new], axis=1)
    dtype = X.dtype if X.dtype == np.float32 else np.float64
    if sparse.issparse(X):
        return sparse.hstack([X, unrelated_block, related_block], format="csr", dtype=dtype)
    return np.hstack([X, unrelated_block, related_block], dtype=dtype)


def add_phrases(
    texts: Iterable[str], phrases: Iterable[Sequence[str]], *, share: float = 1.0, random_state: int = 0
) -> list[str]:
    """Each text followed by a share of its neutral phrases, drawn at random and kept in their order.

    Parameters
    ----------
    phrases : one list of phrases for each text
        Give every text the same list to add boilerplate.
    share : from 0 to 1
        Where it falls between two counts, it is rounded at random so that it holds on average. With one
        seed, the phrases of a smaller share are among those of a larger.
    """
    need_share(share=share)
    if isinstance(texts, str):
        raise InputError("texts is a single string. Give a list of texts.")
    texts = list(texts)
    phrases = list(phrases)
    if len(phrases) != len(texts) or any(isinstance(own, str) for own in phrases):
        raise InputError(
            f"phrases must hold one list of phrases for each of the {len(texts):,} texts. "
            "To share one list, pass [phrases] * len(texts)."
        )
    rng = np.random.default_rng(random_state)
    longer = []
    for position, (text, own) in enumerate(zip(texts, phrases, strict=True)):
        if not isinstance(text, str):
            raise InputError(f"Text {position} is {text!r}, not a string. Fill or drop it first.")
        how_many = int(share * len(own) + rng.random())
        chosen = np.sort(rng.permutation(len(own))[:how_many])
        longer.append(" ".join([text, *(own[index] for index in chosen)]))
    return longer


def _gaussian(rng: np.random.Generator, shape: tuple[int, int], _: float) -> np.ndarray:
    return rng.standard_normal(shape)


def _correlated(rng: np.random.Generator, shape: tuple[int, int], correlation: float) -> np.ndarray:
    """``√ρ·shared + √(1 − ρ)·own`` has variance 1 and covariance ρ."""
    shared = rng.standard_normal(shape[1])
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.standard_normal(shape)


def _salt_and_pepper(rng: np.random.Generator, shape: tuple[int, int], _: float) -> np.ndarray:
    return (rng.random(shape) < 0.5).astype(float)


def _tight_frame(rng: np.random.Generator, d: int, p: int) -> np.ndarray:
    """``T`` with ``TᵀT = (d/p) I`` for d ≥ p, and ``TTᵀ = I`` below."""
    basis = np.linalg.qr(rng.standard_normal((max(d, p), min(d, p)))).Q
    if d < p:
        return basis.T
    return np.sqrt(d / p) * basis


def _repeated(_: np.random.Generator, d: int, p: int) -> Any:
    return sparse.csr_array((np.ones(d), (np.arange(d), np.arange(d) % p)), shape=(d, p))


def _random(rng: np.random.Generator, d: int, p: int) -> np.ndarray:
    return rng.standard_normal((d, p)) / np.sqrt(p)


_NOISES = {"gaussian": _gaussian, "correlated": _correlated, "salt_and_pepper": _salt_and_pepper}
_FRAMES = {"tight_frame": _tight_frame, "repeated": _repeated, "random": _random}


def _combine(X: Any, d: int, make_frame: Callable[..., Any], rng: np.random.Generator) -> np.ndarray:
    """``X Tᵀ`` of shape (n, d), from the numeric columns of ``X``."""
    if d == 0:
        return np.empty((X.shape[0], 0))
    names = np.arange(X.shape[1])
    if isinstance(X, pd.DataFrame):
        numeric = X.select_dtypes(["number", "bool"], exclude="timedelta")
        names = numeric.columns
        X = numeric.to_numpy(dtype=float, na_value=np.nan)
    if X.shape[1] == 0:
        raise InputError("Redundant columns need a numeric column to start from. Encode X first.")
    gaps = ~np.isfinite(np.asarray(X.sum(axis=0)).ravel())
    if gaps.any() and make_frame is not _repeated:
        raise InputError(
            f"Columns {listing(names[gaps])} have missing or infinite values, which would spread to every "
            "redundant column. Fill them first, or use redundancy='repeated'."
        )
    combined = X @ make_frame(rng, d, X.shape[1]).T
    if sparse.issparse(combined):
        return combined.toarray()
    return combined


def _fresh_names(stem: str, how_many: int, X: pd.DataFrame) -> list[str]:
    """Numbered names that ``X`` does not have yet."""
    names = (f"{stem}_{number}" for number in count(1))
    return list(islice((name for name in names if name not in X.columns), how_many))
