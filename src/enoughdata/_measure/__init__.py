"""The user's own training command or function, on subsets of their items."""
