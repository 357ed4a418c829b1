"""One module for each outside format. It reads the format, and writes it back."""
