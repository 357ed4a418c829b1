"""Labelled images, however they come: in class folders, listed in a table, or as arrays."""

from enoughdata.data._labelled._read import read_labelled_images
from enoughdata.data._labelled._result import LabelledImages

__all__ = ["LabelledImages", "read_labelled_images"]
