"""Texts, whose dimensions are their words and phrases."""
