"""The effective dimension."""
