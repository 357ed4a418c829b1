"""Forecasts of a learning curve, and plans for buying labels."""
