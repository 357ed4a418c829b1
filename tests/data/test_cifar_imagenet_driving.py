import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_data import cifar_files, grey, npz, pack, tiny_imagenet_files

from enoughdata._errors import InputError
from enoughdata.data import _images as _cifar
from enoughdata.data import load_cifar, load_driving, load_imagenet, read_driving_log

BATCH = "cifar-10-batches-bin/data_batch_2.bin"


def shades(images):
    return [int(image[0, 0, 0]) for image in images]


@pytest.mark.parametrize("name", [".", "binary.tar.gz"])
@pytest.mark.parametrize("classes", [10, 100])
def test_cifar_as_published(tmp_path, classes, name):
    pack(tmp_path / f"cifar{classes}" / name, cifar_files(classes))
    cifar = load_cifar(tmp_path, classes)
    images, labels = cifar.test
    assert cifar.train[0].shape == (100 if classes == 10 else 20, 32, 32, 3)
    assert_array_equal(labels, np.arange(20) % classes)
    assert images[13, 0, 0].tolist() == [13, 0, 0]
    assert images[13].sum() == 13
    assert cifar.classes[-1] == f"class_{classes - 1}"
    assert "20 test images, not 50,000" in cifar.notes[0]


def test_a_jpeg_copy_is_called_lossy_and_decoded_once(tmp_path, monkeypatch):
    def write(step):
        names = {f"{split}/c{label}/0.jpg": label for split in ("train", "test") for label in range(10)}
        pack(
            tmp_path / "cifar10" / "x.tar.gz", {n: grey(step * k, (32, 32), "JPEG") for n, k in names.items()}
        )

    write(20)
    first = load_cifar(tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(_cifar, "_from_images")
        second = load_cifar(tmp_path)
    for cifar in (first, second):
        assert_allclose(shades(cifar.train[0]), 20 * cifar.train[1], atol=1)
        assert (cifar.classes[3], "lossy" in cifar.notes[0]) == ("c3", True)
    write(10)
    assert_allclose(shades(load_cifar(tmp_path).test[0]), 10 * np.arange(10), atol=1)


def test_cifar_as_arrays(tmp_path):
    x, y = np.full((3, 32, 32, 3), 7, np.uint8), np.array([[0], [99], [5]])
    pack(tmp_path / "cifar100", {"part.npz": npz(x_train=x, y_train=y, x_test=x[:1], y_test=y[2:])})
    cifar = load_cifar(tmp_path, 100)
    assert (cifar.train[1].tolist(), cifar.test[1].tolist(), shades(cifar.test[0])) == ([0, 99, 5], [5], [7])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (cifar_files() | {BATCH: b"x" * 3000}, "data_batch_2.bin is damaged"),
        (cifar_files() | {BATCH: b"x" * 3073}, "labels outside 0 to 9"),
        (cifar_files(100), "data_batch_1.bin is missing"),
        ({"cifar-10-batches-py/data_batch_1": b"\x80"}, "pickles, which are not read"),
    ],
)
def test_a_faulty_cifar_says_what_to_put_where(tmp_path, files, message):
    pack(tmp_path / "cifar10", files)
    with pytest.raises(InputError, match=f"{message}.* Put cifar-10-binary"):
        load_cifar(tmp_path)


def test_imagenet_comes_before_its_stand_in(tmp_path):
    with pytest.raises(InputError, match="imagenet does not exist"):
        load_imagenet(tmp_path)
    pack(tmp_path / "tiny-imagenet-dogs" / "tiny.zip", tiny_imagenet_files())
    tiny = load_imagenet(tmp_path)
    assert (tiny.is_stand_in, tiny.classes, "not ImageNet" in tiny.notes[0]) == (
        True,
        ("pug", "collie"),
        True,
    )
    assert (shades(tiny.test[0]), tiny.test[1].tolist(), tiny.train[1].tolist()) == (
        [2, 1],
        [1, 0],
        [0, 0, 1, 1],
    )
    files = {f"{split}/n{label}/x.JPEG": grey(label) for split in ("train", "val") for label in (5, 6, 7)}
    pack(tmp_path / "imagenet", files | {"val/n5/x.JPEG": b"cut"})
    real = load_imagenet(tmp_path)
    assert (real.is_stand_in, shades(real.test[0]), real.test[1].tolist()) == (False, [6, 7], [1, 2])
    assert "val/n5/x.JPEG" in real.notes[-1]


SHUFFLED = [8, 12, 9, 11, 10]
LOGS = {
    "simulator on Windows": (
        "",
        "C:\\Users\\me\\IMG\\center_2017_{t}.png, C:\\left_{t}.png, C:\\right_{t}.png, {angle},0,0,1E-06\r\n",
        "IMG/center_2017_{t}.png",
    ),
    "simulator with a header": (
        "center,left,right,steering,throttle,brake,speed\n",
        "/home/me/IMG/center_{t}.png,l,r,{angle},0,0,3\n",
        "IMG/center_{t}.png",
    ),
    "frame numbers": ("frame_id,steering_angle,public\n", "{t},{angle},1\n", "center/{t}.png"),
    "saved from a spreadsheet": ("Drive 1\n\nFrame_ID;steering_angle\n", "{t};{angle}\n", "{t}.png"),
    "three cameras": (
        "index,timestamp,frame_id,filename,angle\n",
        "0,{t},left_camera,left/{t}.png,9\n0,{t},center_camera,center/{t}.png,{angle}\n",
        "center/{t}.png",
    ),
}


def log_files(case):
    header, row, frame = LOGS[case]
    log = header + "".join(row.format(t=t, angle=-t / 100) for t in SHUFFLED)
    frames = {frame.format(t=t): grey(t) for t in SHUFFLED} | {f"left/{t}.png": grey(0) for t in SHUFFLED}
    return frames | {"log.csv": log.encode(), "gps.csv": b"timestamp,lat\n1,2\n"}


@pytest.mark.parametrize("case", LOGS)
def test_a_drive_is_split_by_time(tmp_path, case):
    pack(tmp_path / "driving" / "drive.tar.gz", log_files(case))
    for drive in (
        load_driving(tmp_path),
        read_driving_log(pack(tmp_path / "own", log_files(case)) / "log.csv"),
    ):
        assert (shades(drive.train[0]), shades(drive.test[0])) == ([8, 9, 10, 11], [12])
        assert (drive.train[1].tolist(), drive.test[1].tolist()) == ([-0.08, -0.09, -0.1, -0.11], [-0.12])


def test_absent_frames_take_their_angles_with_them(tmp_path):
    files = log_files("frame numbers") | {"center/10.png": b"cut"}
    files |= {"log.csv": files["log.csv"] + b"13,n/a,1\n", "center/13.png": grey(13)}
    del files["center/9.png"]
    drive = read_driving_log(pack(tmp_path, files), 0.4)
    assert (shades(drive.train[0]), drive.train[1].tolist()) == ([8, 11], [-0.08, -0.11])
    assert all(part in " ".join(drive.notes) for part in ("not found: '9'", "center/10.png", "line 7"))


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (b"center_8.png,l,r,-0,25,0,0,3\n", "has 8 columns.* decimal points"),
        (b"frame_id,steering_angle\n8,left\n9,right\n", "does not hold numbers"),
        (b"frame_id,steering_angle\n1,0\n", "lacks the log's frames"),
        (b"frame_id,steering_angle\n8,0\n", "too few to split"),
        (b"a,b\n1,2\n", "No driving log"),
    ],
)
def test_a_faulty_log_is_refused(tmp_path, log, message):
    with pytest.raises(InputError, match=message):
        read_driving_log(pack(tmp_path, log_files("frame numbers") | {"log.csv": log}))
