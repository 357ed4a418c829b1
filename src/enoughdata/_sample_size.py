"""A sample size. Reports hold some, and must not wait for the imports of `enoughdata.size`."""

from dataclasses import dataclass, field

from enoughdata._errors import count


@dataclass(frozen=True)
class SampleSize:
    """How many ``examples`` it takes for a ``purpose``.

    Attributes
    ----------
    criteria
        Where several things are asked, the size for each. ``examples`` is the largest.
    events, groups
        The events and the groups to expect among the examples, where there are any.
    power
        For a comparison: the chance that the test finds the gap.
    """

    examples: int
    purpose: str
    criteria: dict[str, int] = field(default_factory=dict)
    events: int | None = None
    groups: int | None = None
    power: float | None = None

    def __str__(self) -> str:
        among = [count(n, noun) for n, noun in ((self.events, "event"), (self.groups, "group")) if n]
        about = f" (about {' and '.join(among)})" if among else ""
        lines = [f"{count(self.examples, 'example')}{about} {self.purpose}."]
        return "\n".join([*lines, *(f"{size:>12,}  {name}" for name, size in self.criteria.items())])
