"""A world's light."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipelines.world.boxes import Key, Place, Section


class LightField:
    """Light by section. Sections are replaced whole and never written to, so none is seen torn.

    Attributes:
        heights: By chunk, those that a whole relight found on its way.
    """

    def __init__(self) -> None:
        self.sections: dict[Key, Section] = {}
        self.heights: dict[Place, NDArray[np.int32]] = {}

    def section(self, key: Key) -> Section:
        return self.sections.get(key, 0)

    def update(self, keys: NDArray[np.int32], sections: Sequence[Section]) -> None:
        self.sections.update(zip(map(tuple, keys.tolist()), sections, strict=True))
