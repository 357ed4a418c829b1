"""Labelled images, however they come: in class folders, listed in a table, or as arrays."""

from enoughdata._kinds.images.reading._read import read_labelled_images
from enoughdata._kinds.images.reading._result import LabelledImages

__all__ = ["LabelledImages", "read_labelled_images"]
