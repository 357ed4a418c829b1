"""The ridge penalty that many added dimensions amount to."""

from typing import Literal

from enoughdata._checks import need_at_least, need_share
from enoughdata._errors import InputError, suggest

_REGIMES = ("general", "many", "few")


def equivalent_penalty(
    added: float,
    *,
    sigma: float,
    related_share: float = 0.0,
    minimal: int | None = None,
    regime: Literal["general", "many", "few"] = "general",
) -> float:
    """The ridge penalty λ on the original columns that predicts as the added dimensions make a fit predict.

    Of ``d`` added dimensions a share ``ν`` is a tight frame of the ``p`` original ones, and the rest is
    independent noise of standard deviation ``σ``. Then::

        λ = p d (1 − ν) σ² / (p + d ν)        "general"; d σ² for noise alone
        λ = p (1 − ν) σ² / ν                  "many": its limit for d ν ≫ p
        λ = d (1 − ν) σ²                      "few": its limit for d ν ≪ p

    The equivalence is itself a limit: it needs many more noise dimensions than training examples.

    Parameters
    ----------
    added : d
    sigma : σ
    related_share : ν, from 0 to 1
    minimal : p; needed only when ν is above 0
    regime : which of the three forms to evaluate
    """
    if regime not in _REGIMES:
        raise InputError(f"There is no regime {regime!r}. {suggest(regime, _REGIMES)}")
    need_at_least(0, added=added, sigma=sigma)
    need_share(related_share=related_share)
    if regime == "many" and related_share == 0:
        raise InputError("Without related dimensions the penalty has no limit. Use regime='general'.")
    noise = (1 - related_share) * sigma**2
    if regime == "few" or related_share == 0:
        return added * noise
    if minimal is None or minimal < 1:
        raise InputError("With related dimensions, give the number of original columns as minimal=.")
    if regime == "many":
        return minimal * noise / related_share
    return minimal * added * noise / (minimal + added * related_share)
