"""Spending labels well: which to buy next, and which are wrong."""
