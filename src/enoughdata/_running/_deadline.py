"""When to stop."""

from time import monotonic

from enoughdata._errors import InputError


class Deadline:
    """The end of a time budget, or of none."""

    def __init__(self, budget: float | None) -> None:
        if budget is not None and not budget > 0:
            raise InputError(f"A budget is a positive number of seconds, such as 60; got {budget}.")
        self._end = None if budget is None else monotonic() + budget

    @property
    def remaining(self) -> float | None:
        """Seconds left, or None if there is no limit."""
        return None if self._end is None else max(self._end - monotonic(), 1e-3)

    def part(self, share: float) -> "Deadline":
        """A deadline after this share of the time that is left."""
        return Deadline(self.remaining and share * self.remaining)

    def earlier(self, seconds: float) -> "Deadline":
        """A deadline that keeps some seconds in hand."""
        return Deadline(self.remaining and max(self.remaining - seconds, 1e-3))

    def allows(self, seconds: float = 0.0) -> bool:
        """Whether work of this length would end in time."""
        return self._end is None or monotonic() + seconds < self._end
