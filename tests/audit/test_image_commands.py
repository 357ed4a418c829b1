"""Audits of image files from the command line, and trimming them."""

import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from fake_images import BOX, scenes
from PIL import Image

from enoughdata import Report, audit
from enoughdata._io.images.pixels import unit_pixels
from enoughdata.data import read_images, read_labelled_images

QUICK = ["--repeats", "2", "--jobs", "1"]
LINEAR = ["--model", "linear", *QUICK]
FROM = ["--from", "out", "--jobs", "1"]


@pytest.fixture
def folder(tmp_path, monkeypatch, known_window):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Report, "to_html", lambda self: "")  # Drawing takes longer than these audits.
    for row, (image, label) in enumerate(zip(*scenes(75), strict=True)):
        path = tmp_path / "bugs" / ("test" if row >= 57 else "train") / label.strip("<b>$") / f"{row}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return tmp_path / "bugs"


def summary_of(out):
    with open(f"{out}/report.json") as file:  # noqa: PTH123
        return json.load(file)


def test_awkward_files_are_audited_as_clean_ones_and_the_damaged_one_is_named(run_cli, folder):
    run_cli("audit", folder, "--out", "clean", *LINEAR)
    first, second, third, fourth = sorted(folder.glob("train/ant/*"))[:4]
    Image.open(first).convert("RGBA").save(first)
    Image.fromarray(np.asarray(Image.open(second)).astype(np.uint16) * 257).save(second)
    Image.open(third).convert("CMYK").save(third, "TIFF")
    (exif := Image.Exif())[0x0112] = 6
    Image.open(fourth).transpose(Image.Transpose.ROTATE_90).save(fourth, exif=exif)
    Image.open(first).convert("L").save(cut := folder / "train/ant/cut.jpg")
    cut.write_bytes(cut.read_bytes()[:-150])
    for litter in ".DS_Store", "Thumbs.db":
        (folder / "train/ant" / litter).write_bytes(b"\0")

    status, out, _ = run_cli("audit", folder, "--out", "awkward", *LINEAR)
    assert status == 0
    assert "bugs: 57 images, 32 × 32 pixels, classification" in out
    assert "train/ant/cut.jpg" in out
    assert "Thumbs" not in out
    assert summary_of("awkward")["curve"] == summary_of("clean")["curve"]
    assert (summary_of("clean")["method"]["test"], summary_of("clean")["method"]["test_rows"]) == (
        "given",
        18,
    )


def test_a_second_run_repeats_nothing_and_trim_keeps_the_layout_and_the_originals(run_cli, folder):
    run_cli("audit", folder, "--out", "out", *LINEAR)
    _, _, err = run_cli("audit", folder, "--out", "out", *LINEAR)
    assert err == ""
    before = read_images(folder)
    status, out, _ = run_cli("trim", folder, *FROM, "--out", "cropped")
    after = read_images("cropped")
    left, top, right, bottom = BOX
    assert (status, after.names) == (0, before.names)
    assert "Wrote 75 cropped images" in out
    assert all(
        np.array_equal(crop, whole[top:bottom, left:right]) for crop, whole in zip(after, before, strict=True)
    )

    assert run_cli("trim", folder / "test/ant", *FROM, "--out", "new.zip")[0] == 0
    assert len(zipfile.ZipFile("new.zip").namelist()) == 6
    for place, said in (
        (folder, "never changed"),
        (folder / "in", "never changed"),
        ("cropped", "exists already"),
    ):
        status, _, err = run_cli("trim", folder, *FROM, "--out", place)
        assert (status, said in err) == (2, True)
    assert read_images(folder).digests == before.digests


@pytest.mark.parametrize("relative", [True, False])
def test_a_table_of_paths_gives_groups_and_slices_and_is_trimmed_with_its_images(run_cli, folder, relative):
    paths = sorted(folder.rglob("*.png"))
    columns = {
        "file": [path.relative_to(folder.parent) if relative else path for path in paths],
        "kind": [path.parent.name for path in paths],
    }
    pd.DataFrame(columns).assign(jar=np.arange(75) % 25, lab=np.arange(75) % 2).to_csv(
        "bugs.csv", index=False
    )
    run_cli(
        "audit", "bugs.csv", "--target", "kind", "--group", "jar", "--slice", "lab", "--out", "out", *LINEAR
    )
    summary = summary_of("out")
    assert (summary["kind"], summary["data"]["groups"], summary["data"]["target"]) == ("images", 25, "kind")
    assert {part["name"] for part in summary["forecast"]["slices"]} == {"0", "1"}
    run_cli("trim", "bugs.csv", *FROM, "--out", "cropped")
    trimmed = read_labelled_images("cropped/bugs.csv", target="kind")
    assert len(trimmed.labels) == 75
    assert (trimmed.images.sizes == 8).all()
    run_cli("audit", "bugs.csv", "--target", "kind", "--ignore", "file", "--out", "out", *LINEAR)
    assert summary_of("out")["kind"] == "table"


def test_arrays_are_audited_and_trimmed(run_cli, folder):
    images, y = scenes(75)
    np.savez("bugs.npz", images=images, labels=y)
    run_cli("audit", "bugs.npz", "--out", "out", *LINEAR)
    assert run_cli("trim", "bugs.npz", *FROM, "--out", "cropped")[0] == 2
    run_cli("trim", "bugs.npz", *FROM, "--out", "cropped.npz")
    trimmed = read_labelled_images("cropped.npz")
    assert trimmed.labels.tolist() == y.tolist()
    assert np.array_equal(trimmed.images, images[:, BOX[1] : BOX[3], BOX[0] : BOX[2]])


def test_an_encoder_in_a_folder_sees_each_image_once(run_cli, folder, monkeypatch):
    transformers = pytest.importorskip("transformers")
    import torch

    from enoughdata.networks._encoders import ImageEncoder

    torch.manual_seed(0)
    shape = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.ViTConfig(image_size=32, patch_size=8, initializer_range=0.2, **shape)
    transformers.ViTModel(config).save_pretrained("tiny")
    seen, encode = [], ImageEncoder.encode
    monkeypatch.setattr(
        ImageEncoder, "encode", lambda self, images: seen.extend(images) or encode(self, images)
    )
    command = ["audit", folder, "--model", "tiny", "--image-size", "32", "--out", "out", *QUICK]
    assert run_cli(*command)[0] == 0
    assert summary_of("out")["data"]["encoder"] == "tiny"
    assert len({image.tobytes() for image in seen}) == len(seen) >= 75
    whole = {image.tobytes() for image in seen[:75]}
    seen.clear()
    shutil.move(folder, "renamed")
    assert run_cli("audit", "renamed", *command[2:], "--seed", "1")[0] == 0
    assert not whole & {image.tobytes() for image in seen}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--group", "jar"], "--group names a column"),
        (["--max-pixels", "100"], "--max-pixels"),
        (["--boxes", "bugs", "--no-boxes"], "contradict"),
        (["--text", "words"], "--text"),
    ],
)
def test_a_fault_is_one_message_and_leaves_nothing(run_cli, folder, flags, said):
    status, _, err = run_cli("audit", folder, "--out", "out", *LINEAR, *flags)
    assert (status, said in err) == (2, True)
    assert not (folder.parent / "out").exists()


def test_trim_needs_no_labels_and_changes_only_a_tables_paths(run_cli, folder):
    run_cli("audit", folder, "--out", "out", *LINEAR)
    paths = [path.relative_to(folder.parent).as_posix() for path in sorted(folder.rglob("*.png"))[:3]]
    rows = [f"{path};{rest}" for path, rest in zip(paths, ["1,50;", "2,25;1%", ";2%"], strict=True)]
    (folder.parent / "new.csv").write_text("file;dose;share\n" + "".join(f"./{row}\n" for row in rows))
    assert run_cli("trim", "new.csv", *FROM, "--out", "cropped")[0] == 0
    assert (folder.parent / "cropped/new.csv").read_text().splitlines()[1:] == rows
    assert read_images("cropped").names == tuple(paths)


def test_trim_leaves_out_what_the_audit_does(run_cli, folder):
    run_cli("audit", folder, "--out", "out", *LINEAR)
    for name in ("Images", "masks"):
        shutil.copytree(folder / "test", f"both/{name}")
    run_cli("trim", "both", *FROM, "--out", "cropped")
    assert read_images("cropped").names == read_labelled_images("both").images.names


@pytest.mark.parametrize("from_files", [True, False])
def test_test_images_are_scaled_as_the_training_images_are(run_cli, folder, from_files):
    y = np.arange(80) % 2
    images = (1000 + 600 * y[:, None, None] + np.random.default_rng(0).integers(200, size=(80, 8, 8))).astype(
        "u2"
    )
    images[-1, 0, 0] = 40_000
    if from_files:
        np.savez("train.npz", x=images[:60], y=y[:60])
        np.savez("test.npz", x=images[60:], y=y[60:])
        run_cli("audit", "train.npz", "--test", "test.npz", "--out", "out", *LINEAR)
    else:
        audit(images[:60], y[:60], "linear", test=(images[60:], y[60:]), repeats=2, n_jobs=1).save("out")
    assert summary_of("out")["curve"]["scores"][-1] == [1, 1]


def test_dark_16_bit_files_are_named_and_opened_images_are_upright(tmp_path):
    Image.fromarray(np.full((4, 6), 4095, np.uint16)).save(tmp_path / "scan.png")
    with pytest.warns(UserWarning, match="only 4,095 of 65,535.* 17 shades"):
        read_images(tmp_path)
    (exif := Image.Exif())[0x0112] = 6
    for mode in ("L", "RGB"):
        Image.new(mode, (6, 4)).save(tmp_path / "turned.jpg", exif=exif)
        assert unit_pixels(Image.open(tmp_path / "turned.jpg")).shape[:2] == (6, 4)
