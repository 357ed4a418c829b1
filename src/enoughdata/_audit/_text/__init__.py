"""The audit of texts."""
