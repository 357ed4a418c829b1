"""Neural networks as scikit-learn estimators: fast MLPs, any PyTorch module, and the papers' networks.

Every name but `Protocol` needs PyTorch, which is imported when the name is first asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from enoughdata._errors import InputError
from enoughdata.networks._protocol import Protocol

if TYPE_CHECKING:
    from enoughdata.networks._images import driving_cnn, lenet, resnet18, resnet50, three_conv_cnn, vgg16
    from enoughdata.networks._layers import with_bottleneck
    from enoughdata.networks._learner import TorchLearner
    from enoughdata.networks._mlp import MLPClassifier, MLPRegressor
    from enoughdata.networks._texts import mean_embedding_mlp, text_cnn

__all__ = [
    "MLPClassifier",
    "MLPRegressor",
    "Protocol",
    "TorchLearner",
    "driving_cnn",
    "lenet",
    "mean_embedding_mlp",
    "resnet18",
    "resnet50",
    "text_cnn",
    "three_conv_cnn",
    "vgg16",
    "with_bottleneck",
]

# The module that defines each name.
_HOMES = {
    **dict.fromkeys(["driving_cnn", "lenet", "resnet18", "resnet50", "three_conv_cnn", "vgg16"], "_images"),
    **dict.fromkeys(["MLPClassifier", "MLPRegressor"], "_mlp"),
    **dict.fromkeys(["mean_embedding_mlp", "text_cnn"], "_texts"),
    "TorchLearner": "_learner",
    "with_bottleneck": "_layers",
}


class _TorchMissingError(InputError, ImportError):
    """An ImportError for Python callers, and an InputError so that the command line prints its remedy."""


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        import_module("torch")
    except ImportError as error:
        raise _TorchMissingError(
            f"{name} needs PyTorch, which could not be imported ({error}). "
            "Install it with: pip install 'enoughdata[torch]'"
        ) from error
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
