"""What a report shows differently for each kind of input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from enoughdata._report.results import Option, Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Drawing = Callable[["Axes"], "Axes"]


@dataclass(frozen=True, kw_only=True)
class View:
    """``waste``, ``options``, ``drawings`` and ``values`` are called only if the inputs were judged.

    A report of scores alone has no inputs, and gets the last two all the same.

    Attributes
    ----------
    package
        Where ``templates/inputs.html`` is, which extends ``audit.html``.
    noun
        What one example is called.
    inputs
        A phrase for the title, such as "14 input columns".
    waste
        What wastes the labels: the lead, and then its details.
    options
        The measured ways of trimming, as rows of the decision's table.
    drawings
        The plots of the kind's section by name, for the template's ``figure`` macro.
    values
        Whatever else the template needs.
    remarks
        Sentences for the terminal, after the forecast.
    bought
        What a cost is counted in, where it has no price.
    """

    package: str
    noun: str
    inputs: Callable[[Results[Any, Any]], str]
    waste: Callable[[Results[Any, Any]], list[str]]
    options: Callable[[Results[Any, Any]], list[Option]] = lambda results: []
    drawings: Callable[[Results[Any, Any]], dict[str, Drawing]]
    values: Callable[[Results[Any, Any]], dict[str, Any]]
    remarks: Callable[[Results[Any, Any]], list[str]] = lambda results: []
    bought: str = "label"
