"""Tables, whose dimensions are their columns."""
