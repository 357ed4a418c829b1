"""The audit's first step, on its own."""

from enoughdata._data.dataset import Roles
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import FileRequest
from enoughdata._images.read import holds_images
from enoughdata._io.folders import is_collection


def kind_at(path):
    """Whether a path would be read as images, as folders of texts or as a table."""
    if holds_images(FileRequest(path, Roles(), AuditOptions())):
        return "images"
    return "texts" if is_collection(path) else "table"
