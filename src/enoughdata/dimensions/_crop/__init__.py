"""Learning from labels where in an image to look."""

from enoughdata.dimensions._crop._decide import learn_from_pixels
from enoughdata.dimensions._crop._focus import Focus
from enoughdata.dimensions._crop._patches import PatchCrop, learn_from_patches, pool_windows
from enoughdata.dimensions._crop._transformers import AutoCrop, Foveate

__all__ = [
    "AutoCrop",
    "Focus",
    "Foveate",
    "PatchCrop",
    "learn_from_patches",
    "learn_from_pixels",
    "pool_windows",
]
