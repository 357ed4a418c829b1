"""What the user can say about a file that the file leaves open."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from enoughdata._checks import need_count
from enoughdata._errors import InputError, listing
from enoughdata._reading._limits import Limits
from enoughdata._reading._marks import as_marks

DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}


@dataclass(frozen=True)
class ReadOptions(Limits):
    """Each field is the command line's flag of the same name. ``None`` leaves it to the file to show."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header: int | None = None
    sheet: str | None = None
    exact_labels: bool = False
    no_label: Sequence[str] | None = None

    @property
    def marks(self) -> tuple[str, ...] | None:
        """The values that mean no label, or None if they are to be found."""
        return as_marks(self.no_label, self.exact_labels)

    @classmethod
    def within(cls, limits: Limits) -> "ReadOptions":
        """``limits`` as options, which they may be already."""
        return limits if isinstance(limits, cls) else cls(**asdict(limits))

    def __post_init__(self) -> None:
        super().__post_init__()
        _need_one_of("--decimal", self.decimal, ".", ",")
        _need_one_of("--date-order", self.date_order, "dmy", "mdy")
        need_count(0, **{"--header": self.header or 0})
        if self.delimiter is not None:
            delimiter = (DELIMITERS | {r"\t": "\t"}).get(self.delimiter.lower(), self.delimiter)
            if len(delimiter) != 1 or delimiter in '"\r\n':
                raise InputError(
                    f"--delimiter must be one character other than a quote, or one of {listing(DELIMITERS)}, "
                    f"but is {self.delimiter!r}."
                )
            object.__setattr__(self, "delimiter", delimiter)
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is unknown. Give a name such as utf-8, cp1252 or shift_jis."
            ) from None


def _need_one_of(flag: str, value: str | None, first: str, second: str) -> None:
    if value not in (None, first, second):
        raise InputError(f"{flag} must be {first!r} or {second!r}, but is {value!r}.")


AUTOMATIC = ReadOptions()
