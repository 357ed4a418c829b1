"""What the product tells its user beside a result: a guess that it made, a doubt, or an alarm."""

from enum import StrEnum
from typing import Any, Self


class Level(StrEnum):
    """How much a note matters. An alarm may make every figure of a report wrong."""

    INFO = "info"
    WARNING = "warning"
    ALARM = "alarm"


class Note(str):
    """A sentence for the user, with a ``code`` that says what it is about, such as ``"copies_left_out"``.

    Code and tests look at the code, so the wording is free to change. A note is also a string, so that users can
    print, join and search a list of them.
    """

    code: str
    level: Level

    def __new__(cls, code: str, level: Level, text: str) -> Self:
        note = super().__new__(cls, text)
        note.code = code
        note.level = Level(level)
        return note

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.code, self.level, self.text

    @classmethod
    def info(cls, code: str, text: str) -> Self:
        """A note on what was guessed, skipped or changed."""
        return cls(code, Level.INFO, text)

    @classmethod
    def warning(cls, code: str, text: str) -> Self:
        """A note on something that may be wrong."""
        return cls(code, Level.WARNING, text)

    @classmethod
    def alarm(cls, code: str, text: str) -> Self:
        """A note on something that may make every score too good."""
        return cls(code, Level.ALARM, text)

    @property
    def text(self) -> str:
        """The sentence, as a plain string."""
        return str.__str__(self)

    def reworded(self, text: str) -> Self:
        """The same note in other words, such as with a file's name in front."""
        return type(self)(self.code, self.level, text)
