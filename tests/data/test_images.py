import os
import pickle
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from public_data import encoded, grey, pack

from enoughdata._errors import InputError
from enoughdata._io.images.files import digests_of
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


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_a_photo_is_turned_upright(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    images = read_images(pack(tmp_path, {"x.png": encoded(PHOTOS[0], exif=exif)}))
    assert_array_equal(images[0], np.rot90(PHOTOS[0], turns))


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


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_reduced_image_is_the_same_picture(tmp_path, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    ramp = np.add.outer(np.arange(101) // 2, np.arange(203)).astype(np.uint8)
    images = read_images(pack(tmp_path, {f"a.{kind}": encoded(ramp, kind, exif=exif), "b.png": grey(9)}))
    small = images.reduced(20)
    assert (images.sizes.tolist(), small.sizes.tolist()) == ([[101, 203], [8, 6]], [[20, 40], [8, 6]])
    expected = Image.fromarray(np.rot90(ramp, -1)).resize((20, 40), Image.Resampling.BILINEAR)
    assert_allclose(small[:1][0][..., 0], expected, atol=4)
    assert small.cache_key != images.cache_key


def test_copies_share_a_digest(tmp_path):
    images = read_images(pack(tmp_path, FILES | {"c.png": FILES["a/1.png"]}))
    for first, second, copy in (digests_of(images), digests_of(np.stack(list(images)))):
        assert first == copy != second


@pytest.mark.parametrize("name", ["folder", "x.zip", "x.tar.gz"])
def test_a_selection_travels_without_pixels_to_a_machine_with_its_own_cache(tmp_path, monkeypatch, name):
    chosen = read_images(pack(tmp_path / name, FILES))[[1]]
    sent = pickle.dumps(chosen)
    assert len(sent) < 1500 < len(FILES["b/2.PNG"])
    monkeypatch.setenv("ENOUGHDATA_CACHE", str(tmp_path / "elsewhere"))
    monkeypatch.setattr("os.getpid", lambda: -1)
    assert_array_equal(pickle.loads(sent)[0], PHOTOS[1])
    assert (tmp_path / "elsewhere").exists() == name.endswith(".gz")


def test_a_file_that_changes_during_a_run_is_refused(tmp_path):
    images = read_images(pack(tmp_path, FILES))
    pack(tmp_path, {"a/1.png": FILES["b/2.PNG"]})
    with pytest.raises(InputError, match="has changed"):
        images[0]


def test_a_tar_archive_cut_between_two_files_is_refused(tmp_path):
    path = pack(tmp_path / "x.tar", {"a.png": grey(1), "b.png": grey(2)})
    path.write_bytes(path.read_bytes()[:1024])
    with pytest.raises(InputError, match="cut short"):
        read_images(path)


def test_names_in_an_archive_cannot_lead_outside_and_links_are_ignored(tmp_path):
    names = ["../../a.png", "a.png", "/b.png", "C:\\c.png", "d\\..\\..\\d.png"]
    path = pack(tmp_path / "x.tar", {name: grey(shade) for shade, name in enumerate(names)})
    pack(tmp_path, {"private.png": grey(99)})
    with tarfile.open(path, "a") as archive:
        link = tarfile.TarInfo("link.png")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.png")
        archive.addfile(link)
    images = read_images(path)
    shades = {name: image[0, 0, 0] for name, image in zip(images.names, images, strict=True)}
    assert shades == {"_a.png": 0, "a.png": 1, "b.png": 2, "c.png": 3, "d/d.png": 4}


def test_old_copies_are_cleared_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ENOUGHDATA_CACHE", str(tmp_path))
    pack(tmp_path / "unpacked", {"old.tar": b"x", "recent.tar": b"x"})
    os.utime(tmp_path / "unpacked" / "old.tar", (0, 0))
    read_images(pack(tmp_path / "x.tar.gz", FILES))
    assert [(tmp_path / "unpacked" / name).exists() for name in ("old.tar", "recent.tar")] == [False, True]
