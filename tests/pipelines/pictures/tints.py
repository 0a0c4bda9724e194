import numpy as np

RED, GREEN, BLUE, NONE = range(4)


def tints(picture):
    """Returns for each pixel the channel that is far brighter than both others, if one is."""
    pixels = np.asarray(picture).astype(int)
    _, middle, brightest = np.moveaxis(np.sort(pixels), -1, 0)
    return np.where(brightest > 1.75 * middle + 10, pixels.argmax(axis=-1), NONE)
