"""How data-efficient is my model, how much more data do I need, and which inputs waste it?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from enoughdata._errors import InputError as InputError
    from enoughdata.curves._compare import Comparison as Comparison
    from enoughdata.curves._compare import compare as compare
    from enoughdata.curves._curve import Curve as Curve
    from enoughdata.curves._measure import learning_curve as learning_curve
    from enoughdata.curves._measure import learning_curves as learning_curves
    from enoughdata.curves._metrics import Metric as Metric
    from enoughdata.curves._variant import Variant as Variant

# Names are imported on first use, so that `enoughdata --help` does not wait for scikit-learn.
_HOMES = {
    "Comparison": "curves._compare",
    "Curve": "curves._curve",
    "InputError": "_errors",
    "Metric": "curves._metrics",
    "Variant": "curves._variant",
    "compare": "curves._compare",
    "learning_curve": "curves._measure",
    "learning_curves": "curves._measure",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'enoughdata' has no attribute {name!r}")
    return getattr(import_module(f"enoughdata.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
