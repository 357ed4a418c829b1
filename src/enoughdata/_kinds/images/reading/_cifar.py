"""The official files of CIFAR-10 and CIFAR-100."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from enoughdata._errors import InputError
from enoughdata._reading._encodings import decode
from enoughdata._reading._folders import Member

Split = tuple[np.ndarray, np.ndarray]

_BINARY = {  # the training files, the test file and the classes' names
    10: ([f"data_batch_{number}.bin" for number in range(1, 6)], "test_batch.bin", "batches.meta.txt"),
    100: (["train.bin"], "test.bin", "fine_label_names.txt"),
}
_FILE = re.compile(r"(.*/)?(data_batch_\d(\.bin|\.mat)?|fine_label_names\.txt|cifar-100-python/meta)")


def cifar_files(names: Iterable[str]) -> list[str]:
    """The files that only CIFAR has."""
    names = list(names)
    is_pickled_100 = {"meta", "train", "test"} <= set(names)
    return list(filter(_FILE.fullmatch, names)) or ["meta"] * is_pickled_100


def cifar_arrays(files: Mapping[str, Member]) -> dict[str, np.ndarray]:
    """The images, labels and classes, named as in an ``.npz`` file."""
    if not any(name.endswith(".bin") for name in files):
        raise InputError(
            "This is CIFAR's version for Python or MATLAB. Its pickles can run code, and are not read. Download "
            "the binary version, or save the images and labels as .npz."
        )
    try:
        train, test, names = from_binary(files, 10 if any("data_batch" in name for name in files) else 100)
    except InputError as error:
        raise InputError(f"This is a part of CIFAR: {error} Give a whole copy.") from None
    return {
        "x_train": train[0],
        "y_train": train[1],
        "x_test": test[0],
        "y_test": test[1],
        "classes": np.array(names),
    }


def from_binary(files: Mapping[str, Member], classes: int) -> tuple[Split, Split, tuple[str, ...]]:
    """The training and the test split, and the classes' names."""
    files = {name.rpartition("/")[2]: member for name, member in files.items()}
    train, test, names = _BINARY[classes]
    if absent := [name for name in (*train, test, names) if name not in files]:
        raise InputError(f"{absent[0]} is missing.")
    labels = 1 if classes == 10 else 2  # a coarse label comes before the fine one

    def records(name: str) -> np.ndarray:
        content = np.frombuffer(files[name].read_bytes(), np.uint8)
        if not len(content) or len(content) % (labels + 3072):
            raise InputError(f"{name} is damaged or cut short.")
        return content.reshape(-1, labels + 3072)

    def split(names: list[str]) -> Split:
        table = np.concatenate([records(name) for name in names])
        images = table[:, labels:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return np.ascontiguousarray(images), table[:, labels - 1].astype(np.int64)

    return split(train), split([test]), tuple(decode(files[names].read_bytes()).split())
