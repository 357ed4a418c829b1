"""The variance of a score, times the number of test examples, from assumed figures."""

import math

from enoughdata._errors import InputError, option
from enoughdata.size._result import between
from enoughdata.size._risk_model import HIGHEST_CONCORDANCE, RiskModel

SHARES = ("accuracy", "error")
_PREVALENCE = "the share of examples that have the event, or the positive class"


def concordance_variance(concordance: float, prevalence: float) -> float:
    """Newcombe's C(1 − C) · ((1 − C)/(2 − C) + C/(1 + C)) / 2φ(1 − φ), less terms that vanish as 1/n."""
    c = concordance
    return c * (1 - c) * ((1 - c) / (2 - c) + c / (1 + c)) / (2 * prevalence * (1 - prevalence))


def r2_variance(r2: float) -> float:
    """4R²(1 − R²)², for normal errors."""
    return 4 * r2 * (1 - r2) ** 2


def assumed_variance(metric: str, score: float | None, prevalence: float | None) -> float:
    """By the delta method. Errors in numbers are taken to be normal, and both kinds of mistake equally common."""
    if metric in ("rmse", "mae"):
        error = between("score", score, 0, math.inf, f"the {metric} that you expect")
        return error**2 * (0.5 if metric == "rmse" else math.pi / 2 - 1)
    if metric not in (*SHARES, "r2", "roc_auc", "concordance", "balanced_accuracy", "f1"):
        raise InputError(f"There is no formula for {metric}. Give predictions in place of {option('score')}.")
    s = between("score", score, 0, 1, f"the {metric} that you expect")
    if metric in SHARES:
        return s * (1 - s)
    if metric == "r2":
        return r2_variance(s)
    share = between("prevalence", prevalence, 0, 1, _PREVALENCE)
    if metric == "balanced_accuracy":
        return s * (1 - s) / (4 * share * (1 - share))
    if metric == "f1":
        return s * (1 - s) * (2 - s) / (2 * share)
    if metric == "roc_auc":
        return concordance_variance(s, share)
    between("score", s, 0.5, HIGHEST_CONCORDANCE, "the concordance that you expect")
    return RiskModel.of(s, share, timed=True).harrell_variance
