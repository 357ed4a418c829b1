"""Judging, ranking and selecting a table's columns."""
