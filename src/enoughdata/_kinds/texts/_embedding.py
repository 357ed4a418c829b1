"""Embedding each distinct text once, in chunks that the store keeps."""

from collections.abc import Iterable
from functools import partial
from hashlib import sha256

import numpy as np

from enoughdata._running._itemwise import for_each_item
from enoughdata._running._runner import Runner
from enoughdata.networks._sentences import SentenceEncoder

_TEXTS_A_CHUNK = 256


def embed(
    texts: Iterable[str], encoder: SentenceEncoder, runner: Runner, share: float
) -> tuple[dict[str, np.ndarray], int]:
    """The embedding of each text, and how many texts were too long to be read whole.

    Chunks follow the texts' hashes, so those that end before the deadline hold a random sample.
    """
    by_key = {sha256(text.encode(errors="surrogatepass")).hexdigest()[:32].encode(): text for text in texts}
    keys = sorted(by_key)
    found = for_each_item(
        keys,
        lambda rows: partial(encoder.encode, [by_key[keys[row]] for row in rows]),
        runner.key("sentences", [encoder.key]),
        runner.within(share),
        together=_TEXTS_A_CHUNK,
        label="Embedding the texts",
        device=encoder.device,
    )
    embeddings = {by_key[key]: arrays["embeddings"] for key, arrays in found.items()}
    return embeddings, sum(int(arrays["cut"]) for arrays in found.values())
