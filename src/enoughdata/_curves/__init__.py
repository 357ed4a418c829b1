"""Learning curves: splits, tasks, metrics and fits."""
