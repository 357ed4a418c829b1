"""The experiments of the paper on sample complexity and effective dimension."""

PAPER = "A Theoretical-Empirical Approach to Estimating Sample Complexity of DNNs"
FORM_TITLES = {"cube": "The paper's cube", "poisson": "The Poisson form"}
