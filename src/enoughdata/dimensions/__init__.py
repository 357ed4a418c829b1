"""Input dimensions: which are unnecessary, what they cost, and adding them on purpose."""
