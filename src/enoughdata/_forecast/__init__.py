"""Forecasts of a learning curve, their backtests, and plans for collecting labels."""
