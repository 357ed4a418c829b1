"""Files and public data sets in; tables, images and texts out."""

from enoughdata.data._dogs import load_dogs
from enoughdata.data._images import read_images
from enoughdata.data._mnist import load_mnist, read_idx
from enoughdata.data._sst import load_sst
from enoughdata.data._synthetic import make_mixture, make_teacher
from enoughdata.data._word_vectors import read_word_vectors

__all__ = [
    "load_dogs",
    "load_mnist",
    "load_sst",
    "make_mixture",
    "make_teacher",
    "read_idx",
    "read_images",
    "read_word_vectors",
]
