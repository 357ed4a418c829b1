"""The power of McNemar's exact test, which compares two models on the examples that only one gets right."""

import numpy as np
from scipy.stats import binom

_TAIL = 1e-9


def mcnemar_power(examples: int, gap: float, disagreement: float, alpha: float) -> float:
    """Σ over m of P(m discordant examples) · P(the two-sided binomial test rejects | m)."""
    m = np.arange(binom.ppf(_TAIL, examples, disagreement), binom.isf(_TAIL, examples, disagreement) + 1)
    critical = binom.ppf(alpha / 2, m, 0.5)
    critical -= binom.cdf(critical, m, 0.5) > alpha / 2
    losing = (disagreement - gap) / (2 * disagreement)
    rejects = binom.cdf(critical, m, losing) + binom.cdf(critical, m, 1 - losing)
    return float(binom.pmf(m, examples, disagreement) @ rejects)
