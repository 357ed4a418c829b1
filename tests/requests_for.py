"""The audit's first steps, on their own."""

from dataclasses import replace

from enoughdata._data.dataset import Roles
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import FileRequest
from enoughdata._images.read import recognises_files
from enoughdata._io.folders import is_collection
from enoughdata._kinds.door import Purpose, from_arrays, from_files


def kind_at(path):
    """Whether a path would be read as images, as folders of texts or as a table."""
    if recognises_files(FileRequest(path, Roles(), AuditOptions())):
        return "images"
    return "texts" if is_collection(path) else "table"


def read_request(request, **purpose):
    """The data set, however small, and with its copies."""
    door = from_files if isinstance(request, FileRequest) else from_arrays
    request = replace(request, options=replace(request.options, keep_copies=True))
    return door(request, Purpose(fewest=0, **purpose))
