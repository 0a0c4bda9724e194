"""Compares the light that a game stored with fresh light."""

import dataclasses
import functools
import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pipelines.lighting.stored import StoredLight, Validity
from pipelines.progress import Progress
from pipelines.world.boxes import Cell, Key, section_box


@dataclasses.dataclass
class LightReport:
    """How stored light compares with fresh light. Sections are the game's own, by their keys.

    Attributes:
        side: The side of a section in cells. A key times this is its lowest cell.
        matching: Sections in which every loaded cell agrees.
        never_lit: Sections for which the game has stored no light.
        outdated: Sections that the game has marked to be lit again.
        differing: Sections in which they disagree, with the number of such cells.
        differing_on_rim: The same for sections on the rim of the lit area. Beside unloaded space
            the game may have known more blocks, and it takes a never lit neighbour for dark.
    """

    side: int
    matching: list[Key] = dataclasses.field(default_factory=list)
    never_lit: list[Key] = dataclasses.field(default_factory=list)
    outdated: list[Key] = dataclasses.field(default_factory=list)
    differing: dict[Key, int] = dataclasses.field(default_factory=dict)
    differing_on_rim: dict[Key, int] = dataclasses.field(default_factory=dict)

    def counts(self) -> dict[str, int]:
        """Returns the number of sections of each kind."""
        kinds = [field.name for field in dataclasses.fields(self) if field.name != "side"]
        return {kind: len(getattr(self, kind)) for kind in kinds}

    def __repr__(self) -> str:
        return f"<LightReport {', '.join(f'{n} {kind}' for kind, n in self.counts().items())}>"


def compare_light(
    stored: StoredLight,
    light: Callable[[Cell, Cell], NDArray[np.uint16]],
    loaded: Callable[[Cell, Cell], NDArray[np.bool_]],
    progress: Progress,
) -> LightReport:
    report = LightReport(stored.side)
    validities = dict(sorted(stored._validities(), key=lambda item: item[0]))

    @functools.cache
    def is_whole(key: Key) -> bool:
        return bool(loaded(*section_box(key, stored.side)).all())

    def on_rim(key: Key) -> bool:
        x, y, z = key
        around = list(itertools.product((x - 1, x, x + 1), (y - 1, y, y + 1), (z - 1, z, z + 1)))
        if any(validities.get(other) is Validity.NEVER_LIT for other in around):
            return True
        span = stored._span(x, z)
        # A box that cuts off the top lets the sky in all the way down.
        return not all(is_whole(other) for other in [*around, (x, span[-1], z)] if other[1] in span)

    for done, (key, validity) in enumerate(validities.items(), 1):
        box = section_box(key, stored.side)
        if validity is Validity.NEVER_LIT:
            report.never_lit.append(key)
        elif validity is Validity.OUTDATED:
            report.outdated.append(key)
        elif cells := int(np.count_nonzero((stored.light(*box) != light(*box)) & loaded(*box))):
            (report.differing_on_rim if on_rim(key) else report.differing)[key] = cells
        else:
            report.matching.append(key)
        progress(done, len(validities))
    return report
