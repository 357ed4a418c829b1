"""What a report shows differently for each kind of input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from enoughdata._results.decision import Option
from enoughdata._results.results import AnyResults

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
    inputs: Callable[[AnyResults], str]
    waste: Callable[[AnyResults], list[str]]
    options: Callable[[AnyResults], list[Option]] = lambda results: []
    drawings: Callable[[AnyResults], dict[str, Drawing]]
    values: Callable[[AnyResults], dict[str, Any]]
    remarks: Callable[[AnyResults], list[str]] = lambda results: []
    bought: str = "label"
