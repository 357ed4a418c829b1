"""From scores that were measured elsewhere to a report."""
