"""How data-efficient is my model, how much more data do I need, and which inputs waste it?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from enoughdata import size as size
    from enoughdata._audit._audit import audit as audit
    from enoughdata._audit._report import Report as Report
    from enoughdata._audit._what_if import WhatIf as WhatIf
    from enoughdata._audit._what_if import what_if as what_if
    from enoughdata._bottleneck._measure import effective_dimension as effective_dimension
    from enoughdata._bottleneck._result import EffectiveDimension as EffectiveDimension
    from enoughdata._errors import InputError as InputError
    from enoughdata._forecast._distribution import Forecast as Forecast
    from enoughdata._forecast._distribution import forecast as forecast
    from enoughdata._kinds.images.crop import AutoCrop as AutoCrop
    from enoughdata._kinds.images.crop import Foveate as Foveate
    from enoughdata._kinds.tables.columns._keep_enough import KeepEnough as KeepEnough
    from enoughdata._kinds.tables.columns._selector import DropUnrelated as DropUnrelated
    from enoughdata._kinds.tables.columns._verdicts import Dimensions as Dimensions
    from enoughdata._kinds.tables.columns._verdicts import find_dimensions as find_dimensions
    from enoughdata._kinds.texts.words._transformer import DropFiller as DropFiller
    from enoughdata._labels._check import LabelCheck as LabelCheck
    from enoughdata._labels._check import check_labels as check_labels
    from enoughdata._labels._pick import pick as pick
    from enoughdata._labels._picker import Picks as Picks
    from enoughdata._measuring._function import measure as measure
    from enoughdata.curves._compare import Comparison as Comparison
    from enoughdata.curves._compare import compare as compare
    from enoughdata.curves._curve import Curve as Curve
    from enoughdata.curves._measure import learning_curve as learning_curve
    from enoughdata.curves._measure import learning_curves as learning_curves
    from enoughdata.curves._metrics import Metric as Metric
    from enoughdata.curves._variant import Variant as Variant

# Names are imported on first use, so that `enoughdata --help` does not wait for scikit-learn.
_HOMES = {
    "AutoCrop": "_kinds.images.crop",
    "Comparison": "curves._compare",
    "Curve": "curves._curve",
    "Dimensions": "_kinds.tables.columns._verdicts",
    "DropFiller": "_kinds.texts.words._transformer",
    "DropUnrelated": "_kinds.tables.columns._selector",
    "EffectiveDimension": "_bottleneck._result",
    "Forecast": "_forecast._distribution",
    "Foveate": "_kinds.images.crop",
    "InputError": "_errors",
    "KeepEnough": "_kinds.tables.columns._keep_enough",
    "LabelCheck": "_labels._check",
    "Metric": "curves._metrics",
    "Picks": "_labels._picker",
    "Report": "_audit._report",
    "Variant": "curves._variant",
    "WhatIf": "_audit._what_if",
    "audit": "_audit._audit",
    "check_labels": "_labels._check",
    "compare": "curves._compare",
    "effective_dimension": "_bottleneck._measure",
    "find_dimensions": "_kinds.tables.columns._verdicts",
    "forecast": "_forecast._distribution",
    "learning_curve": "curves._measure",
    "learning_curves": "curves._measure",
    "pick": "_labels._pick",
    "measure": "_measuring._function",
    "what_if": "_audit._what_if",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "size":
        return import_module("enoughdata.size")
    if name not in _HOMES:
        raise AttributeError(f"module 'enoughdata' has no attribute {name!r}")
    return getattr(import_module(f"enoughdata.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
