"""Matching the names that users type to the names in a file."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from enoughdata._errors import InputError, listing, suggest

BLANKS = " \t\r\n\v\f\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{IDEOGRAPHIC SPACE}\N{BYTE ORDER MARK}"


def tidy(text: str) -> str:
    """``text`` without the differences that nobody can see."""
    return unicodedata.normalize("NFC", text.replace("\N{NO-BREAK SPACE}", " ")).strip(BLANKS)


def fold(text: str) -> str:
    """What is left of ``text`` when case and spaces do not count."""
    return "".join(unicodedata.normalize("NFKC", tidy(text)).casefold().split())


def matches(name: str, columns: Iterable[str]) -> list[str]:
    """The column called ``name``, or else all that differ from it only in case and spaces."""
    known = list(dict.fromkeys(columns))
    return [name] if name in known else [column for column in known if fold(column) == fold(name)]


def find_column(name: str, columns: Iterable[str], source: object) -> str:
    """The one column of the file ``source`` that the user means by ``name``."""
    known = list(columns)
    fits = matches(name, known)
    if len(fits) > 1:
        raise InputError(f"Column {name!r} could be {listing(fits)} in {source}. Type one of them exactly.")
    if not fits:
        raise InputError(f"Column {name!r} is not in {source}. {suggest(name, known)}")
    return fits[0]


def spelled_like(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """``names``, each spelled as among ``others`` where only case and spaces set the two apart."""
    unmatched = set(others) - set(names)
    own = Counter(map(fold, names))
    theirs = Counter(map(fold, unmatched))
    spelling = {fold(name): name for name in unmatched if own[fold(name)] == theirs[fold(name)] == 1}
    return [spelling.get(fold(name), name) for name in names]
