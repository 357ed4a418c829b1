"""Times to an event, some of them censored, in the structured array that scikit-survival's models take."""

from typing import Any

import numpy as np
import pandas as pd

from enoughdata._errors import InputError, listing, option

_DTYPE = np.dtype([("event", bool), ("time", float)])
_OBSERVED = {
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), False),
}


def is_time_to_event(y: np.ndarray) -> bool:
    """Whether each target is a pair of an event and a time."""
    return y.dtype.names is not None


def time_to_event(time: Any, event: Any) -> np.ndarray:
    """The checked pairs. A row that lacks its time or its event has the time NaN, and so no target."""
    if np.ndim(time) != 1 or np.shape(event) != np.shape(time):
        raise InputError(f"{option('event')} needs one value for each row, beside one time in the target.")
    given, events = pd.Series(np.asarray(time, object)), pd.Series(np.asarray(event, object))
    times = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan, copy=True)
    if (wrong := (np.isnan(times) | (np.asarray(time).dtype.kind in "mM")) & given.notna().to_numpy()).any():
        raise InputError(
            f"With {option('event')} the target is the time until the event or the end of follow-up, as a number "
            f"such as days. This one holds {str(np.asarray(time)[wrong][0])!r}."
        )
    if (negative := times < 0).any():
        raise InputError(
            f"A time to an event cannot be negative, but data row {negative.argmax() + 1:,} has "
            f"{times[negative][0]:g} ({negative.sum():,} such in all). Correct those times, or leave them blank."
        )
    words = events.astype(str).str.strip().str.lower()
    known = (events.notna() & (words != "")).to_numpy()
    if len(other := events[known & ~words.isin(_OBSERVED)].unique()):
        raise InputError(
            f"{option('event')} says whether the event was observed: 1, yes or true if so, and 0, no or false if "
            f"follow-up ended first. This one also holds {listing(other)}. Recode those values."
        )
    y = np.empty(len(times), _DTYPE)
    y["event"] = words.isin([word for word, observed in _OBSERVED.items() if observed])
    y["time"] = np.where(known, times, np.nan)
    return y


def from_fields(y: np.ndarray) -> np.ndarray:
    """A structured array whose two fields, under any names, are the event and then the time."""
    if y.dtype == _DTYPE and not (y["time"] < 0).any():
        return y
    names = y.dtype.names or ()
    if len(names) != 2 or y.dtype[0].kind != "b":
        raise InputError(
            "A structured y has two fields: true or false for the event, and then the time. "
            f"This one has {listing(names)}."
        )
    return time_to_event(y[names[1]], y[names[0]])


def cumulative_hazard(y: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """The Nelson-Aalen estimate at each row's own time: Σ events / rows at risk, over the times up to it."""
    weight = np.ones(len(y)) if weight is None else weight
    step = np.unique(y["time"], return_inverse=True)[1]
    at_risk = np.cumsum(np.bincount(step, weight)[::-1])[::-1]
    return np.cumsum(np.bincount(step, weight * y["event"]) / at_risk.clip(1e-300))[step]


def as_plain_numbers(y: np.ndarray) -> np.ndarray:
    """``y`` for a method that knows nothing of censoring: times to an event become their martingale residuals.

    A residual is the observed minus the expected events. Its mean is zero whatever the censoring depends on, and
    its covariance with an input is the score of a Cox model.
    """
    return y["event"] - cumulative_hazard(y) if is_time_to_event(y) else y
