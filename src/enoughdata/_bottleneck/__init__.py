"""The effective dimension: how narrow a network can be made without losing what it knows of the target."""
