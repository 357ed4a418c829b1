import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from public_data import pack

from enoughdata._errors import InputError
from enoughdata.data import read_word_vectors
from enoughdata.data._texts import find_word_vectors

WORDS = ("the", "café", "3.5")
VECTORS = np.array([[0.5, -1], [2, 0.25], [0, 8]], dtype="<f4")
GLOVE = "the 0.5 -1\ncafé 2 2.5e-1\n3.5 0 8\n"
ENTRIES = [word.encode() + b" " + vector.tobytes() for word, vector in zip(WORDS, VECTORS, strict=True)]
FORMS = {
    "glove.txt": GLOVE.encode(),
    "windows.txt": GLOVE.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "utf16.txt": GLOVE.replace(" ", "\t").encode("utf-16"),
    "word2vec.vec": ("3 2\n" + GLOVE.replace("\n", " \n")).encode(),
    "word2vec.bin": b"3 2\n" + b"\n".join(ENTRIES),
    "unnamed": b"3 2\n" + b"".join(ENTRIES),
    "word2vec.bin.gz": gzip.compress(b"3 2\n" + b"".join(ENTRIES)),
}


@pytest.mark.parametrize("name", [*FORMS, "glove.zip", "arrays.npz"])
def test_every_format_gives_the_same_vectors(tmp_path, name):
    pack(tmp_path, FORMS)
    pack(tmp_path / "glove.zip", {"glove.txt": GLOVE.encode()})
    np.savez(tmp_path / "arrays.npz", words=WORDS, vectors=VECTORS.astype(np.float16))
    found = read_word_vectors(tmp_path / name)
    assert found.words == WORDS
    assert_array_equal(found.vectors, VECTORS)
    assert read_word_vectors(tmp_path / name, words=["café", "absent"]).vectors.tolist() == [[2, 0.25]]


def test_a_word_may_hold_spaces_and_the_first_of_two_is_kept(tmp_path):
    pack(tmp_path, {"x.txt": b"a 1 2\n. . . 3 4\na 5 6\n"})
    found = read_word_vectors(tmp_path / "x.txt")
    assert (found.words, found.vectors.tolist()) == (("a", ". . ."), [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.txt", b"", "holds no vectors"),
        ("x.txt", b"a 1 2\nb 1\n", "line 2 is not a word and 2 numbers"),
        ("x.txt", b"a 1 2\nb 0.5 1 2\n", "line 2 is not a word and 2 numbers"),
        ("x.txt", b"a 1,5 2\n", "line 1 does not end in 2 plain numbers"),
        ("x.txt", b"a,1,2\n", "line 1 is not a word"),
        ("x.txt", b"a 1 nan\n", "'a' is not finite"),
        ("x.txt", b"5 2\na 1 2\n", "announces 5 words, but has 1"),
        ("x.txt", GLOVE.encode("cp1252"), "Save it as UTF-8"),
        ("x.bin", FORMS["word2vec.bin"][:-1], "ends after 2 of its 3 words"),
        ("x.bin.gz", FORMS["word2vec.bin.gz"][:-12], "damaged or cut short"),
        ("x.npz", b"not arrays", "damaged or cut short"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_word_vectors(pack(tmp_path, {name: content}) / name)


def test_a_choice_of_files_is_not_made_silently(tmp_path):
    pack(tmp_path / "word-vectors", {"a.txt": b"", "b.bin": b""})
    with pytest.raises(InputError, match="several files"):
        find_word_vectors(tmp_path)
    with pytest.raises(InputError, match="Unpack the one file"):
        read_word_vectors(pack(tmp_path / "glove.zip", {"50d.txt": b"", "100d.txt": b""}))
