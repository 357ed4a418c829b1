"""Users' text as it may be shown: without codes that a terminal or a page would obey, and without contact details."""

import re

# Control codes, the marks that reverse the direction of text, and what XML forbids.
_CODES = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_EMAIL = r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}"
_LONG_NUMBER = r"(?<![\w.,])\+?(?:\d[ ()-]{0,2}){8,}\d"  # Of a telephone, a card or an account.
_CONTACT_DETAILS = re.compile(f"{_EMAIL}|{_LONG_NUMBER}")


def printable(text: object, *, lines: bool = False) -> str:
    """The text with a space for each such code, and for each line break unless it may have ``lines``."""
    plain = _CODES.sub(" ", str(text))
    if lines:
        return plain
    return plain.replace("\n", " ")


def without_contact_details(text: str) -> str:
    """The text with an ellipsis for each e-mail address, and for each number of nine digits or more."""
    return _CONTACT_DETAILS.sub("…", text)
