"""The experiments of the paper on sample complexity and effective dimension."""

INTERVALS = (
    "Each repeat trains anew, from its own weights and order of examples; for a fitted law, the interval is the "
    "jackknife's over the repeats. They share one test set, whose luck the intervals leave out."
)
PAPER = "A Theoretical-Empirical Approach to Estimating Sample Complexity of DNNs"
FORM_TITLES = {"cube": "The paper's cube", "poisson": "The Poisson form"}
