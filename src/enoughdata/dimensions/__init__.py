"""Adding unnecessary input dimensions on purpose."""

from enoughdata.dimensions._columns import add_columns, add_phrases
from enoughdata.dimensions._pixels import add_background, add_noise_border, treat_boxes, upscale

__all__ = [
    "add_background",
    "add_columns",
    "add_noise_border",
    "add_phrases",
    "treat_boxes",
    "upscale",
]
