"""Learning curves of the user's own training command or function."""
