"""Scores that were measured elsewhere: reading them as people keep them, and their forecast."""
