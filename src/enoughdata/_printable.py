"""Users' text without the codes that a terminal or a page would obey."""

import re

# Control codes, the marks that reverse the direction of text, and what XML forbids.
_CODES = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def printable(text: object, *, lines: bool = False) -> str:
    """The text with a space for each such code, and for each line break unless it may have ``lines``."""
    plain = _CODES.sub(" ", str(text))
    return plain if lines else plain.replace("\n", " ")
