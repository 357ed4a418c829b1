"""Verdicts on the columns of a table, and a selector that acts on them."""
