"""The audit: its stages, and the `Report`."""
