"""Boxes around objects: read from annotation files, matched to images, and placed on them."""

from enoughdata._kinds.images.reading.boxes._find import find_boxes
from enoughdata._kinds.images.reading.boxes._places import beside_folder, beside_table, files_at

__all__ = ["beside_folder", "beside_table", "files_at", "find_boxes"]
