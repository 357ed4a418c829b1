"""Learning curves: splits, subsets, metrics, running fits, the store and AUTC."""
