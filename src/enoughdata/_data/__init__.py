"""The door: what the user gave, as files or as Python arguments, becomes one `Dataset`."""
