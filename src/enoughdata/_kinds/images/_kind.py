"""Images: arrays, image files in class folders, or a table that lists them."""

from enoughdata._kinds._kind import Kind
from enoughdata._kinds.images._analysis import plan_images
from enoughdata._kinds.images._read import image_copies, read_images
from enoughdata._kinds.images._recognise import holds_images
from enoughdata._kinds.images._results import ImageResults
from enoughdata._kinds.images._trim import trim_images
from enoughdata._kinds.images._view import VIEW

KIND = Kind(
    name="images",
    recognises=holds_images,
    read=read_images,
    copies=image_copies,
    plan=plan_images,
    trim=trim_images,
    results=ImageResults,
    view=VIEW,
    own_options=("boxes", "image_size", "sample"),
)
