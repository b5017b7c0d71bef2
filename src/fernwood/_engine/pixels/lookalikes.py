"""Context from afar: what the forest made of the pixels of the same colour, anywhere in the image.

No tree can know the colours of an object that it has not seen, but the levels above have seen it.
"""

import numpy as np

_SAMPLED = 1_000_000  # pixels of a large image


def blend_with_lookalikes(image: np.ndarray, shares: np.ndarray) -> None:
    """Average each uint8 share with its mean over that colour. Fewer channels say too little."""
    if len(image) < 3:
        return
    # Of brightness and two tints, or of any first three channels: 4, 6 and 6 bits.
    colours = (image[0] >> 4).astype(np.uint16) << 12 | (image[1] >> 2).astype(np.uint16) << 6
    colours |= image[2] >> 2
    some = slice(None, None, colours.size // _SAMPLED | 1)
    sample = colours.ravel()[some]
    counts = np.bincount(sample, minlength=1 << 16).clip(1)
    for share in shares:
        halves = np.bincount(sample, share.ravel()[some], 1 << 16) / (2 * counts)
        share >>= 1
        share += halves.astype(np.uint8)[colours]
