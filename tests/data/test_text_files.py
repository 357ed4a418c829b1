import pytest

from enoughdata import InputError
from enoughdata._io.tables.source import ReadOptions
from enoughdata._texts.read import read_labelled_texts, read_text_files, write_text_files

FRENCH, RUSSIAN = "Un café très réussi\r\n", "Очень хороший фильм, всем советую посмотреть его в кино"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_each_file_has_its_own_encoding_and_is_written_back_in_it(tmp_path, encoding):
    files = {"a/1.txt": FRENCH.encode(encoding), "b/2.TXT": RUSSIAN.encode(), "b/3": b""}
    read, _ = read_text_files(source := write(tmp_path / "in", files))
    assert [file.text for file in read.values()] == [FRENCH, RUSSIAN, ""]
    write_text_files(read, tmp_path / "out", source)
    assert {name: (tmp_path / "out" / name).read_bytes() for name in files} == files


def test_a_legacy_encoding_is_noted_with_a_sample_and_can_be_overridden(tmp_path):
    texts = [RUSSIAN, "да, хорошо", "нет"]
    write(tmp_path, {f"{row}/x.txt": text.encode("cp1251") for row, text in enumerate(texts)})
    frame, notes = read_labelled_texts(tmp_path)
    assert frame.text.tolist() == texts
    assert any("1251; --encoding overrides that, if 'Очень'" in note for note in notes)
    assert read_labelled_texts(tmp_path, ReadOptions(encoding="koi8-r"))[0].text.iloc[1].startswith("ДЮ")


def test_stray_files_are_skipped_and_named(tmp_path):
    stray = {"train/a/.DS_Store": b"x", "train/a/x.pdf": b"x", "train/b/binary.txt": bytes(range(32)) * 9}
    texts = {f"{split}/{label}/1.txt": b"text" for split in ("test", "train") for label in "ab"}
    frame, notes = read_labelled_texts(write(tmp_path, texts | stray | {"README.md": b"About"}))
    assert (frame.label.tolist(), frame.is_test.tolist()) == (list("abab"), [True, True, False, False])
    assert all(name in " ".join(notes) for name in ("x.pdf", "binary.txt", "README.md"))


def test_a_folder_without_readable_text_is_refused(tmp_path):
    with pytest.raises(InputError, match="could be read as text"):
        read_text_files(write(tmp_path, {"a/1.txt": bytes(range(32)) * 9}))
