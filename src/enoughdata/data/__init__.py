"""The papers' data sets, and the readers of images that are offered on their own."""

from enoughdata._io.formats.arrays import read_idx
from enoughdata._io.images.files import read_images
from enoughdata._io.images.read import read_labelled_images
from enoughdata._io.limits import Limits
from enoughdata.data._driving import load_driving, read_driving_log
from enoughdata.data._images import load_cifar, load_dogs, load_imagenet, load_mnist
from enoughdata.data._synthetic import make_mixture, make_teacher
from enoughdata.data._texts import load_sst, read_word_vectors

__all__ = [
    "Limits",
    "load_cifar",
    "load_dogs",
    "load_driving",
    "load_imagenet",
    "load_mnist",
    "load_sst",
    "make_mixture",
    "make_teacher",
    "read_driving_log",
    "read_idx",
    "read_images",
    "read_labelled_images",
    "read_word_vectors",
]
