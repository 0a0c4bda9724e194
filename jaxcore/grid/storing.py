"""Native kernels for the host's store of sections, which has NumPy twins of its own."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.kernel import Kernel


class Cut(NamedTuple):
    """A dense array as sections, in x, y, z order."""

    slots: NDArray[np.int32]
    highest_ids: NDArray[np.int32]
    cells: NDArray[np.uint16]


CUT_SECTIONS = Kernel("cut_sections", result=Cut)
COUNT_IDS = Kernel[NDArray[np.int32]]("count_ids")
