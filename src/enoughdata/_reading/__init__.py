"""What the readers of all kinds share: folders, archives, limits and table files."""
