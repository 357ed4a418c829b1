"""Downloads, from a server on this machine that stands in for the official hosts."""

import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from public_data import mnist_files, pack

from enoughdata._errors import InputError
from enoughdata.data import _images as _mnist
from enoughdata.data import load_mnist

FILES = mnist_files()
FIRST = "train-images-idx3-ubyte.gz"


@pytest.fixture
def requests(tmp_path, monkeypatch):
    """The paths asked of a server with two mirrors, of which only the second has the files."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    pack(tmp_path / "served" / "second", FILES)
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        mirrors = tuple(f"http://127.0.0.1:{server.server_port}/{name}/" for name in ("first", "second"))
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
        monkeypatch.setattr(_mnist, "MNIST", replace(_mnist.MNIST, mirrors=mirrors, checksums=checksums))
        monkeypatch.setenv("ENOUGHDATA_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        server.shutdown()


def test_files_come_once_from_the_first_mirror_that_has_them(requests):
    assert load_mnist().train[0].shape == (120, 28, 28)
    assert requests[:2] == [f"/first/{FIRST}", f"/second/{FIRST}"]
    requests.clear()
    load_mnist()
    assert requests == []


def test_a_damaged_file_in_the_cache_is_fetched_again(requests, tmp_path):
    pack(tmp_path / "cache" / "mnist", FILES | {FIRST: b"cut"})
    load_mnist()
    assert (tmp_path / "cache" / "mnist" / FIRST).read_bytes() == FILES[FIRST]
    assert {path.split("/")[-1] for path in requests} == {FIRST}


def test_a_wrong_download_is_discarded(requests, tmp_path):
    pack(tmp_path / "served" / "second", {FIRST: b"<html>Moved"})
    with pytest.raises(InputError, match=f"did not match its checksum.* Put .* in {tmp_path}/cache/mnist"):
        load_mnist()
    assert list((tmp_path / "cache" / "mnist").iterdir()) == []


def test_an_absent_download_says_what_to_put_where(requests, tmp_path):
    (tmp_path / "served" / "second" / FIRST).unlink()
    with pytest.raises(InputError, match=f"{FIRST} could not be downloaded: the server answered 404. Put"):
        load_mnist()


def test_a_folder_that_was_named_is_never_filled(requests, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        load_mnist(tmp_path / "mine")
    assert requests == []
