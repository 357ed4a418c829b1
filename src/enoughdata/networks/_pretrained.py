"""Loading a frozen, pretrained network from Hugging Face or a folder. Only its weights and settings are read."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from time import sleep
from typing import Any

from enoughdata._errors import InputError, listing
from enoughdata._running.executor import resolve_device

# Settings, vocabularies and weights. Pickles and code are never fetched.
_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
_SECONDS_TO_ANSWER = 5
_SECONDS_TO_WAIT = (1, 3, 9)  # Before each further try, when Hugging Face is busy.
_BUSY = (429, 500, 502, 503, 504)  # HTTP statuses that are worth another try.
# The default encoders stay as they were measured, whatever their makers upload.
_REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "microsoft/resnet-50": "34c2154c194f829b11125337b98c8f5f9965ff19",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}


class _UnavailableError(Exception):
    """Why a model cannot be loaded. The caller adds what to use in its place."""


@dataclass(frozen=True, eq=False)
class Pretrained:
    """A network ready for inference, the folder that holds its files, and a digest of them."""

    network: Any
    folder: Path
    digest: str

    def settings(self, file: str) -> Any:
        """The content of one of the model's JSON files, or None if it has no such file."""
        path = self.folder / file
        if not path.is_file():
            return None
        try:
            return json.loads(path.read_bytes())
        except ValueError:
            raise InputError(f"{path} is damaged. Copy or download the model again.") from None


def load_pretrained(name: str, device: str = "auto", *, remedy: str) -> Pretrained:
    """The model in the folder ``name``, or else the one of that name on Hugging Face, loaded once a process.

    ``remedy`` is a sentence that ends every refusal, and names the caller's choice that needs no download.
    """
    with _ending_with(remedy):
        folder = _folder(name)
        return _loaded(name, folder, _digest(folder), device)


def pretrained_digest(name: str, *, remedy: str) -> str:
    """``load_pretrained(name).digest``, without the seconds that importing PyTorch takes."""
    with _ending_with(remedy):
        return _digest(_folder(name))


def installed_folder(name: str) -> Path | None:
    """The folder of a model of Hugging Face, if it can be used without any download."""
    if not _has_libraries():
        return None
    import huggingface_hub as hub

    weights = hub.try_to_load_from_cache(name, "model.safetensors", revision=_REVISIONS.get(name))
    return Path(weights).parent if isinstance(weights, str) else None


@contextmanager
def quietly() -> Iterator[None]:
    """Hide transformers' progress bars, and its report that a model's own classifier goes unused."""
    from transformers import logging

    verbosity = logging.get_verbosity()
    bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def _ending_with(remedy: str) -> Iterator[None]:
    try:
        yield
    except _UnavailableError as error:
        raise InputError(f"{error} {remedy}") from None


def _has_libraries() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def _folder(name: str) -> Path:
    """The folder that holds the model's files, after downloading them if ``name`` is no path."""
    if not _has_libraries():
        raise _UnavailableError("A pretrained encoder needs: pip install 'enoughdata[pretrained]'.")
    path = Path(name).expanduser()
    if path.is_dir():
        folder = path.resolve()
    elif path.exists() or path.is_absolute() or name.startswith(".") or len(path.parts) > 2:
        raise _UnavailableError(f"The encoder {name} could not be loaded: there is no such folder.")
    else:
        folder = _downloaded(name)
    if not ((folder / "config.json").is_file() and any(folder.glob("*.safetensors"))):
        raise _UnavailableError(
            f"The encoder {name} could not be loaded: it needs a config.json and weights in .safetensors "
            "files, as save_pretrained writes them."
        )
    return folder


@cache
def _downloaded(name: str) -> Path:
    """The model's folder in Hugging Face's cache. If the download fails, an earlier copy will do."""
    import huggingface_hub as hub

    revision = _REVISIONS.get(name)
    files: dict[str, Any] = {
        "allow_patterns": _FILES,
        "ignore_patterns": _OTHER_RUNTIMES,
        "revision": revision,
    }
    waits = iter(_SECONDS_TO_WAIT)
    while True:
        # The errors are those of whichever HTTP client this release of huggingface_hub uses.
        try:
            # One short request first: a download retries for minutes before it gives up.
            address = hub.hf_hub_url(name, "config.json", revision=revision)
            hub.get_hf_file_metadata(address, timeout=_SECONDS_TO_ANSWER)
            with quietly():
                return Path(hub.snapshot_download(name, **files))
        except Exception as error:
            # A copy from before the revisions were pinned is better than none.
            for held in dict.fromkeys([revision, None]):
                with suppress(Exception):
                    at_revision: dict[str, Any] = files | {"revision": held}
                    return Path(hub.snapshot_download(name, local_files_only=True, **at_revision))
            seconds = next(waits, None)
            if _status(error) not in _BUSY or seconds is None:
                raise _UnavailableError(f"The encoder {name} could not be loaded: {_cause(error)}") from None
            sleep(seconds)


def _status(error: BaseException | None) -> int | None:
    """The HTTP status of an error, or of the one that caused it."""
    if error is None:
        return None
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or _status(error.__cause__)


def _cause(error: Exception) -> str:
    """Why a download failed, and what to do about it."""
    from huggingface_hub.errors import GatedRepoError

    if isinstance(error, GatedRepoError):
        return "it is gated. Accept its terms on its page at Hugging Face, and set HF_TOKEN to your access token."
    if _status(error) in _BUSY:
        return f"Hugging Face is busy (status {_status(error)}). Try again in a few minutes."
    if _status(error) in (401, 403, 404) or isinstance(error, ValueError):
        return "Hugging Face has no open model of that name, and there is no such folder. Check the name."
    return (
        f"it could not be downloaded ({type(error).__name__}). Connect to Hugging Face once, or give a folder that "
        "holds a copy."
    )


def _digest(folder: Path) -> str:
    """A hash of the model's files. They are read again only if a size or a time has changed."""
    patterns = [*_FILES, "*.safetensors", "*/config.json"]
    files = sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})
    stamps = tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in files)
    return _digest_of_files(folder, stamps)


@cache
def _digest_of_files(folder: Path, stamps: tuple[tuple[Path, int, int], ...]) -> str:
    digest = hashlib.sha256()
    for path, _, _ in stamps:
        with path.open("rb") as file:
            digest.update(path.relative_to(folder).as_posix().encode())
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@lru_cache(maxsize=2)
def _loaded(name: str, folder: Path, digest: str, device: str) -> Pretrained:
    import torch
    from safetensors import SafetensorError
    from transformers import AutoModel

    device = resolve_device(device)
    try:
        with quietly():
            network, report = AutoModel.from_pretrained(
                folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
    except (OSError, ValueError, KeyError, RuntimeError, ImportError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(" .")
        raise _UnavailableError(f"The encoder {name} could not be loaded: {cause}.") from None
    # A classifier's checkpoint often lacks the pooler, which no encoder here uses.
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if missing:
        raise _UnavailableError(
            f"The encoder {name} could not be loaded: its files lack the weights {listing(missing, most=3)}."
        )
    return Pretrained(network.to(device, torch.float32).eval().requires_grad_(False), folder, digest)
