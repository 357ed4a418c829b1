import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from public_data import annotation, encoded, grey, pack

from enoughdata._errors import InputError
from enoughdata._io.images.boxes import turn
from enoughdata.data import read_labelled_images

IMAGES = {"images/cat/1.png": grey(1, (40, 20)), "images/dog/1.png": grey(2, (40, 20))}
BOXES = [[4, 2, 24, 12], [0, 10, 40, 20]]
CAT, DOG = annotation(40, 20, (4, 2, 23, 11), (0, 0, 5, 5)), annotation(40, 20, (0, 10, 39, 19))
COCO = {
    "images": [
        {"id": 7, "file_name": "dog\\1.png"},
        {"id": 8, "file_name": "cat/1.png", "width": 80, "height": 40},
    ],
    "annotations": [
        {"image_id": 8, "bbox": [0, 0, 9, 9], "iscrowd": 1},
        {"image_id": 8, "bbox": [8, 4, 40, 20]},
        {"image_id": 7, "bbox": [0, 10, 40, 10]},
    ],
}
FORMS = {
    "Pascal VOC": {"Annotations/cat/1.xml": CAT, "Annotations/dog/1.xml": DOG},
    "Pascal VOC without suffixes": {"Annotation/cat/1": CAT, "Annotation/dog/1": DOG},
    "Pascal VOC side by side": {
        "images/cat/1.png.xml": CAT,
        "images/dog/1.XML": DOG.decode().encode("utf-16"),
    },
    "COCO": {"annotations/all.json": json.dumps(COCO).encode("utf-8-sig"), "other.json": b"[1]"},
    "YOLO": {"labels/cat/1.txt": b"0 0.35 0,35 .5 .5 0.9\r\n", "labels/dog/1.txt": b"1 0 .5 1 .5 .5 1\n"},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_boxes_wherever_it_lies(tmp_path, form):
    folder = pack(
        tmp_path / "all", IMAGES | FORMS[form] | {"x.csv": b"file,y\nimages/cat/1.png,a\nimages/dog/1.png,b"}
    )
    for found in (
        read_labelled_images(pack(tmp_path / "all.zip", IMAGES | FORMS[form])),
        read_labelled_images(folder / "images"),
        read_labelled_images(folder / "x.csv"),
        read_labelled_images(
            pack(tmp_path / "bare", IMAGES), boxes=pack(tmp_path / "boxes.tar", FORMS[form])
        ),
    ):
        assert_allclose(found.boxes, BOXES)
        assert any(note.startswith(f"Found {form[:10]} boxes for 2 of 2") for note in found.notes)
        assert not found.warnings
    assert read_labelled_images(folder, boxes=False).boxes is None


@pytest.mark.parametrize(
    ("dog", "box", "code"),
    [
        (None, [np.nan] * 4, "annotation_missing"),
        (b"<annotation><obj", [np.nan] * 4, "annotation_damaged"),
        (annotation(40, 20), [np.nan] * 4, "annotation_without_box"),
        (annotation(40, 20, (50, 0, 60, 9)), [np.nan] * 4, "annotation_outside"),
        (annotation(40, 20, (9, 9, 2, 2)), [np.nan] * 4, "annotation_outside"),
        (annotation(40, 20, (-9, 0, 60, 9)), [0, 0, 40, 10], "box_clipped"),
        (annotation(20, 10, (0, 0, 9, 4)), [0, 0, 20, 10], "box_scaled"),
    ],
)
def test_odd_boxes_are_counted(tmp_path, dog, box, code):
    files = IMAGES | {"labels/cat/1.xml": CAT} | ({"labels/dog/1.xml": dog} if dog else {})
    found = read_labelled_images(pack(tmp_path, files))
    assert_allclose(found.boxes, [BOXES[0], box])
    notes = {note.code: note for note in found.notes + found.warnings}
    assert "1 image" in notes[code]
    assert "1 image" in notes["box_first_taken"]
    assert all("'images/dog/1.png'" in warning for warning in found.warnings)


def test_a_box_never_goes_to_a_namesake(tmp_path):
    files = IMAGES | {"images/cat/1.png": b"cut", "images/cat/2.png": grey(0), "labels/1.xml": CAT}
    assert read_labelled_images(pack(tmp_path, files)).boxes is None
    with pytest.raises(InputError, match="no box for any of the images"):
        read_labelled_images(tmp_path, boxes=tmp_path / "labels" / "1.xml")


def test_captions_are_not_boxes(tmp_path):
    found = read_labelled_images(pack(tmp_path, IMAGES | {"images/cat/1.txt": b"a cat on a mat"}))
    assert (found.boxes, found.warnings) == (None, ())


def marked(orientation):
    """A photo that is stored 40 wide and 20 high, with a white block at ``BOXES[0]``."""
    pixels, exif = np.zeros((20, 40), np.uint8), Image.Exif()
    pixels[2:12, 4:24], exif[0x0112] = 255, orientation
    return {"images/cat/1.png": encoded(pixels, exif=exif)}


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_box_turns_with_its_photo(tmp_path, orientation):
    found = read_labelled_images(pack(tmp_path, IMAGES | marked(orientation) | FORMS["Pascal VOC"]))
    block = Image.fromarray(found.images[0]).getbbox()
    turned = turn(np.divide(BOXES[0], [40, 20] * 2), orientation) * np.tile(found.images.sizes[0], 2)
    assert_allclose(turned, block)
    assert_allclose(found.boxes[0], block if orientation >= 5 else BOXES[0])
    codes = {note.code for note in found.notes}
    assert ("box_turned" in codes) == (orientation >= 5)
    assert ("box_not_turned" in codes) == (1 < orientation < 5)


def test_a_box_drawn_on_the_upright_photo_stays(tmp_path):
    files = IMAGES | marked(6) | {"labels/cat/1.xml": annotation(20, 40, (8, 4, 17, 23))}
    found = read_labelled_images(pack(tmp_path, files))
    assert_allclose(found.boxes[0], Image.fromarray(found.images[0]).getbbox())


def test_one_damaged_coco_box_costs_one_image_and_a_damaged_file_is_named(tmp_path):
    text = json.dumps(COCO).replace("[0, 10, 40, 10]", "[0, null]")
    found = read_labelled_images(
        pack(tmp_path, IMAGES | {"a.json": text.encode(), "b.json": text[:-9].encode()})
    )
    assert_allclose(found.boxes, [BOXES[0], [np.nan] * 4])
    assert ("'b.json'" in found.warnings[0], "images/dog/1.png" in found.warnings[1]) == (True, True)
