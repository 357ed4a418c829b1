"""Tiny made-up files in the formats of the public data sets, for tests of the readers and the studies."""

import gzip
import io
import struct
import tarfile
import zipfile

import numpy as np
from PIL import Image
from scipy.io import savemat

BREEDS = ("n01-Red_setter", "n02-Blue-heeler")
WORDS = {"good": 3, "great": 4, "bad": 1, "awful": 0, "the": 2, "film": 2, "plot": 2, "is": 2}


def pack(path, files):
    """Write ``{name: bytes}`` as a folder, or as the archive that the name asks for."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    elif ".tar" in path.suffixes:
        with tarfile.open(path, "w" if path.suffix == ".tar" else f"w:{path.suffix[1:]}") as archive:
            for name, content in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    else:
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    return path


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype("u1").tobytes()


def digits(rows, seed):
    """Noisy bars whose height in the image is the label."""
    labels = np.arange(rows) % 10
    images = np.random.default_rng(seed).integers(40, size=(rows, 28, 28), dtype=np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[3 + 2 * label : 6 + 2 * label, 4:24] = 255
    return images, labels


def mnist_files():
    files = {}
    for seed, prefix in enumerate(("train", "t10k")):
        images, labels = digits(120, seed)
        files[f"{prefix}-images-idx3-ubyte.gz"] = gzip.compress(idx(images), mtime=0)
        files[f"{prefix}-labels-idx1-ubyte.gz"] = gzip.compress(idx(labels), mtime=0)
    return files


def annotation(width, height, *boxes):
    """Pascal VOC's XML, which counts from 1, for corners that count from 0."""
    box = "<object><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    size = f"<size><width>{width}</width><height>{height}</height></size>"
    return f"<annotation>{size}{''.join(box.format(*np.add(corners, 1)) for corners in boxes)}</annotation>".encode()


def dog_files(each=16):
    """A red or a blue block on noise, 60 wide and 40 high. Photo i has it at x = i."""
    rng = np.random.default_rng(0)
    files = {}
    for breed, colour in zip(BREEDS, ([255, 0, 0], [0, 0, 255]), strict=True):
        for number in range(each):
            photo = rng.integers(256, size=(40, 60, 3), dtype=np.uint8)
            photo[10:30, number : number + 25] = colour
            files[f"Images/{breed}/{number:02}.jpg"] = encoded(photo, "JPEG")
            files[f"Annotation/{breed}/{number:02}"] = annotation(
                60, 40, (number, 10, number + 24, 29), (0, 0, 5, 5)
            )
    return files


def dog_lists(each=16, tested=4):
    lists = {}
    for name, numbers in (("test_list.mat", range(tested)), ("train_list.mat", range(tested, each))):
        names = [[f"{breed}/{number:02}.jpg"] for breed in BREEDS for number in numbers]
        savemat(file := io.BytesIO(), {"file_list": np.array(names, dtype=object)})
        lists[name] = file.getvalue()
    return lists


def tree_files():
    lines = [
        f"({label} (2 (2 The) (2 {noun})) ({label} (2 is) ({label} ({label} {word}) (2 .))))"
        for word, label in WORDS.items()
        for noun in ("film", "plot")
    ]
    splits = {"train": lines * 10, "dev": lines[:3], "test": lines[:2]}
    return {f"trees/{name}.txt": "\n".join(trees).encode() for name, trees in splits.items()}


def write_data_folder(folder):
    """Everything that the studies read, laid out as ``--data`` expects."""
    rng = np.random.default_rng(0)
    scenes = rng.integers(256, size=(6, 30, 40, 3), dtype=np.uint8)
    vectors = [" ".join(map(str, [word, label - 2, *rng.normal(size=5)])) for word, label in WORDS.items()]
    pack(folder / "mnist", mnist_files())
    pack(folder / "scenes" / "scenes.tar.gz", {f"{i}.png": encoded(scene) for i, scene in enumerate(scenes)})
    pack(folder / "stanford-dogs" / "dogs.tar", dog_files())
    pack(folder / "sst", tree_files())
    pack(folder / "word-vectors", {"glove.txt": "\n".join(vectors).encode()})
    return folder


def cifar_files(classes=10, rows=20):
    """The official binary files. Image i of a file is red i at its top left pixel, and of class i mod ``classes``."""
    records = np.zeros((rows, 3072 + (1 if classes == 10 else 2)), np.uint8)
    records[:, -3073], records[:, -3072] = np.arange(rows) % classes, np.arange(rows)
    names = "".join(f"class_{label}\n" for label in range(classes)).encode() + b"\n"
    if classes == 100:
        files = dict.fromkeys(["train.bin", "test.bin"], records.tobytes()) | {"fine_label_names.txt": names}
        return {f"cifar-100-binary/{name}": content for name, content in files.items()}
    batches = [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]
    files = dict.fromkeys(batches, records.tobytes()) | {"batches.meta.txt": names}
    return {f"cifar-10-batches-bin/{name}": content for name, content in files.items()}


def grey(level, size=(8, 6), kind="PNG", **options):
    """An image file that can be told by its one shade."""
    return encoded(Image.new("L", size, level), kind, **options)


def tiny_imagenet_files():
    """Classes n1 and n2, of shades 1 and 2, with two training images and one validation image each."""
    files = {"words.txt": b"n1\tpug, pug-dog\nn2\tcollie\n", "test/images/test_0.JPEG": grey(0)}
    files["val/val_annotations.txt"] = b"val_0.JPEG\tn2\t0\t0\t3\t3\nval_1.JPEG\tn1\t0\t0\t4\t4\n"
    for label in (1, 2):
        files[f"val/images/val_{2 - label}.JPEG"] = grey(label)
        files[f"train/n{label}/n{label}_boxes.txt"] = (
            f"n{label}_0.JPEG\t1\t1\t2\t2\nn{label}_1.JPEG\t0\t0\t7\t5".encode()
        )
        files |= {f"train/n{label}/images/n{label}_{number}.JPEG": grey(label) for number in (0, 1)}
    return {f"tiny-imagenet-200/{name}": content for name, content in files.items()}


def npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()
