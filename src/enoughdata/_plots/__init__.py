"""Numbers in, Matplotlib axes out."""
