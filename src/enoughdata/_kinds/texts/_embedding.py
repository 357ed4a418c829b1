"""Embedding each distinct text once, in chunks that the store keeps."""

from collections.abc import Iterable
from functools import partial
from hashlib import sha256

import numpy as np

from enoughdata._running._runner import Runner
from enoughdata.networks._sentences import SentenceEncoder

_TEXTS_A_CHUNK = 256  # On average.


def embed(
    texts: Iterable[str], encoder: SentenceEncoder, runner: Runner, share: float
) -> tuple[dict[str, np.ndarray], int]:
    """The embedding of each text, and how many texts were too long to be read whole.

    Chunks follow the texts' hashes, so those that end before the deadline hold a random sample.
    """
    digests = {text: sha256(text.encode(errors="surrogatepass")).digest() for text in texts}
    chunks: list[list[str]] = [[]]
    for text in sorted(digests, key=digests.__getitem__):
        # A chunk ends at a text of its own choosing, so that new texts leave most chunks as they were.
        if chunks[-1] and digests[text][-1] % _TEXTS_A_CHUNK == 0:
            chunks.append([])
        chunks[-1].append(text)
    name = runner.key("sentences", [encoder.key])
    by_key = {f"{name} {sha256(b''.join(map(digests.__getitem__, one))).hexdigest()}": one for one in chunks}
    found, _ = runner.within(share).run(
        {key: partial(encoder.encode, chunk) for key, chunk in by_key.items()},
        label="Embedding the texts",
        device=encoder.device,
        keep=name is not None,
    )
    embeddings = {
        text: embedding
        for key, arrays in found.items()
        for text, embedding in zip(by_key[key], arrays["embeddings"], strict=True)
    }
    return embeddings, sum(int(arrays["cut"].sum()) for arrays in found.values())
