"""Learning from labels where in an image to look."""

from enoughdata._kinds.images.crop._decide import learn_from_pixels
from enoughdata._kinds.images.crop._focus import Focus
from enoughdata._kinds.images.crop._patches import PatchCrop, learn_from_patches, pool_windows
from enoughdata._kinds.images.crop._transformers import AutoCrop, Foveate

__all__ = [
    "AutoCrop",
    "Focus",
    "Foveate",
    "PatchCrop",
    "learn_from_patches",
    "learn_from_pixels",
    "pool_windows",
]
