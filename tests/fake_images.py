"""Images whose label lies in one small, known place."""

import numpy as np

BOX = (18, 4, 26, 12)


def scenes(count, colour=False, seed=0):
    """Blotchy noise of 32 × 32 pixels, in which BOX holds one of three faint patterns; and the labels."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 3
    images = np.kron(rng.random((count, 8, 8)), np.ones((4, 4)))
    patterns = np.kron([[[1, 1], [0, 0]], [[1, 0], [1, 0]], [[0, 1], [1, 0]]], np.ones((4, 4)))
    left, top, right, bottom = BOX
    images[:, top:bottom, left:right] = 0.3 + 0.25 * patterns[y] + 0.2 * rng.random((count, 8, 8))
    images = images[..., None] * [1, 0.8, 0.6] if colour else images
    return np.round(255 * images).astype(np.uint8), np.array(["ant", "bee", "<b>$cow"])[y]
