"""Filler in texts: words and boilerplate that say nothing about the label, and repeated passages."""
