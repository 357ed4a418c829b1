"""Remedies in the caller's terms, for flags that have no Python parameter of the same name."""

from enoughdata._errors import ON_COMMAND_LINE


def remedy(*, cli: str, python: str) -> str:
    """The words for whoever is calling."""
    return cli if ON_COMMAND_LINE.get() else python
