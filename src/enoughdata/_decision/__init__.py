"""From an audit's results to one recommendation, in numbers. ``_report.advice`` puts it into words."""
