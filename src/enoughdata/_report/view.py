"""What a report shows differently for each kind of input."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from enoughdata._results.decision import Option
from enoughdata._results.results import AnyResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Drawing = Callable[["Axes"], "Axes"]


class View:
    """The methods of a `Kind` that the terminal and the page call. A report of scores alone has these and no others.

    In an audit, `waste`, `trims`, `drawings` and `template_values` are called only if the inputs were judged.
    """

    bought = "label"  # What a cost is counted in, where it has no price.

    @property
    def package(self) -> str:
        """Where ``templates/inputs.html`` is, which extends ``audit.html``."""
        return type(self).__module__.rpartition(".")[0]

    def summary(self, results: AnyResults) -> str:
        """A phrase on the inputs for the title, such as "14 input columns"."""
        return ""

    def waste(self, results: AnyResults) -> list[str]:
        """Sentences on what wastes the labels: the lead, and then its details."""
        return []

    def trims(self, results: AnyResults) -> list[Option]:
        """The measured ways of trimming, as rows of the decision's table."""
        return []

    def remarks(self, results: AnyResults) -> list[str]:
        """Sentences for the terminal, after the forecast."""
        return []

    def drawings(self, results: AnyResults) -> dict[str, Drawing]:
        """The plots of the page's own section by name, for the template's ``figure`` macro."""
        return {}

    def template_values(self, results: AnyResults) -> dict[str, Any]:
        """Whatever else the template needs."""
        return {}
