"""The audit of a table: its models, the verdicts on its columns, and what they cost."""
