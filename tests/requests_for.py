"""The audit's first step, on its own."""

from enoughdata._inputs._options import AuditOptions
from enoughdata._inputs._request import FileRequest
from enoughdata._inputs._roles import Roles
from enoughdata._kinds.images._recognise import holds_images
from enoughdata._reading._folders import is_collection


def kind_at(path):
    """Whether a path would be read as images, as folders of texts or as a table."""
    if holds_images(FileRequest(path, Roles(), AuditOptions())):
        return "images"
    return "texts" if is_collection(path) else "table"
