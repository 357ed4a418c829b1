"""Judging, ranking and selecting a table's columns.

`sample` encodes the rows. `relevance` finds the columns that are related to the target, `unrelated` those of the
rest that are safe to drop, and `redundancy` those that repeat each other. `verdicts` puts the three together.
`drop_unrelated` and `keep_enough` are the selectors. The formulas are in `statistics` and `predicting`.
"""
