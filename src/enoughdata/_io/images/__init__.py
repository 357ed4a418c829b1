"""Images and their labels, however they come: in class folders, listed in a table, or as arrays."""
