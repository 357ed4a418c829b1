"""What an audit found, as frozen data classes, and as ``report.json``."""
