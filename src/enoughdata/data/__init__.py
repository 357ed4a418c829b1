"""The papers' data sets, and the readers of images that are offered on their own."""

from enoughdata._kinds.images.reading import read_labelled_images
from enoughdata._kinds.images.reading._images import read_images
from enoughdata._reading._arrays import read_idx
from enoughdata._reading._limits import Limits
from enoughdata.data._cifar import load_cifar
from enoughdata.data._dogs import load_dogs
from enoughdata.data._driving import load_driving, read_driving_log
from enoughdata.data._imagenet import load_imagenet
from enoughdata.data._mnist import load_mnist
from enoughdata.data._sst import load_sst
from enoughdata.data._synthetic import make_mixture, make_teacher
from enoughdata.data._word_vectors import read_word_vectors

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
