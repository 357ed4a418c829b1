"""Where work is done, and the store that keeps its results."""
