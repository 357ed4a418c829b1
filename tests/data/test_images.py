import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from public_data import encoded, pack

from enoughdata._errors import InputError
from enoughdata.data import read_images

PHOTOS = np.random.default_rng(0).integers(256, size=(2, 40, 60, 3), dtype=np.uint8)
FILES = {"b/2.PNG": encoded(PHOTOS[1]), "a/1.png": encoded(PHOTOS[0])}
LITTER = {".DS_Store": b"x", "a/Thumbs.db": b"x", "a/._1.png": b"x", "__MACOSX/a/1.png": b"x"}


@pytest.mark.parametrize("name", ["folder", "x.zip", "x.tar", "x.tar.gz", "x.tar.bz2", "x.tar.xz"])
def test_every_container_gives_the_same_images(tmp_path, name):
    for path in (pack(tmp_path / "in" / name, FILES | LITTER), tmp_path / "in"):
        images = read_images(path)
        assert [name[-7:] for name in images.names] == ["a/1.png", "b/2.PNG"]
        assert_array_equal(list(images), PHOTOS)
        assert_array_equal(images[[1]][0], PHOTOS[1])


@pytest.mark.parametrize("name", ["x.zip", "x.tar.gz"])
def test_an_archive_writes_nothing(tmp_path, name):
    path = pack(tmp_path / "deep" / name, FILES | {"../outside.png": FILES["a/1.png"]})
    assert read_images(path).names == ("a/1.png", "b/2.PNG", "outside.png")
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


def test_a_linked_folder_is_followed_once(tmp_path):
    pack(tmp_path / "real", FILES)
    (tmp_path / "view").mkdir()
    (tmp_path / "view" / "link").symlink_to(tmp_path / "real")
    (tmp_path / "real" / "loop").symlink_to(tmp_path / "view")
    assert read_images(tmp_path / "view").names == ("link/a/1.png", "link/b/2.PNG")


def test_the_cache_key_follows_the_content(tmp_path):
    loose, packed = (read_images(pack(tmp_path / name, FILES)).cache_key for name in ("loose", "x.zip"))
    assert loose == packed
    assert read_images(pack(tmp_path / "loose", {"a/1.png": FILES["b/2.PNG"]})).cache_key != loose


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.new("L", (4, 4), 90), "PNG", [90, 90, 90]),
        (Image.new("I;16", (4, 4), 90 * 257), "PNG", [90, 90, 90]),
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG", [255, 255, 255]),
        (Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "JPEG", [255, 0, 0]),
        (Image.new("RGB", (4, 4), "blue").convert("P"), "GIF", [0, 0, 255]),
    ],
)
def test_any_mode_is_read_as_a_person_sees_it(tmp_path, image, kind, colour):
    pixels = read_images(pack(tmp_path, {f"x.{kind}": encoded(image, kind)}))[0]
    assert_allclose(pixels, np.broadcast_to(colour, (4, 4, 3)), atol=2)


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    images = read_images(pack(tmp_path, {"x.png": encoded(PHOTOS[0], exif=exif)}))
    assert_array_equal(images[0], np.rot90(PHOTOS[0], -1))


def test_a_truncated_jpeg_is_skipped_and_named(tmp_path):
    pack(tmp_path, FILES | {"a/cut.jpg": encoded(PHOTOS[0], "JPEG")[:-500]})
    with pytest.warns(UserWarning, match="a/cut.jpg"):
        assert len(read_images(tmp_path)) == 2


@pytest.mark.parametrize("name", ["x.zip", "x.tar", "x.tar.gz"])
def test_a_cut_archive_is_refused(tmp_path, name):
    path = pack(tmp_path / name, FILES)
    path.write_bytes(path.read_bytes()[:10_000])
    with pytest.raises(InputError, match=f"{name} is damaged or cut short"):
        read_images(path)


def test_a_path_without_images_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_images(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no images"):
        read_images(pack(tmp_path, {"notes.txt": b"x"}))
    with pytest.raises(InputError, match="neither a folder nor an archive"):
        read_images(tmp_path / "notes.txt")
