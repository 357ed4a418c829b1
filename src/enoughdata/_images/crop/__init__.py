"""Learning from labels where in an image to look."""
