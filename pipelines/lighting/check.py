"""Compares the light that a game stored with fresh light."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.light.types import FULL_LEVEL
from pipelines.support.work import Progress
from pipelines.voxels.boxes import EVERYWHERE, Box, Cell, Key, section_box
from pipelines.voxels.stored_light import StoredLight, Validity

NO_STORED_LIGHT = "this world has no stored light to check: its source holds none"

_KINDS = ("matching", "never_lit", "outdated", "differing", "differing_on_rim")


class LightDifference(NamedTuple):
    """A cell whose stored light is not its fresh light.

    Attributes:
        cell: Its x, y and z.
        channel: `"block"` or `"sky"` in Minecraft; elsewhere a colour or `"sky"`.
        stored: The level in the files, from 0 to 15.
        fresh: The level that the blocks give.
    """

    cell: Cell
    channel: str
    stored: int
    fresh: int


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
            the game may have known more blocks, and it takes a neighbour for dark that was
            never lit or, as in an End that is partly upgraded, has no sky yet.
        differences: For each section of those two kinds, the cell that is furthest off.
        unlisted: The number of matching sections that `check_world` has only counted.
    """

    side: int
    matching: list[Key] = dataclasses.field(default_factory=list)
    never_lit: list[Key] = dataclasses.field(default_factory=list)
    outdated: list[Key] = dataclasses.field(default_factory=list)
    differing: dict[Key, int] = dataclasses.field(default_factory=dict)
    differing_on_rim: dict[Key, int] = dataclasses.field(default_factory=dict)
    differences: dict[Key, LightDifference] = dataclasses.field(default_factory=dict)
    unlisted: int = 0

    def counts(self) -> dict[str, int]:
        """Counts the sections of each kind.

        Returns:
            The counts, by the names of the attributes.
        """
        counts = {kind: len(getattr(self, kind)) for kind in _KINDS}
        return counts | {"matching": counts["matching"] + self.unlisted}

    def _add(self, other: LightReport) -> None:
        self.unlisted += other.unlisted
        self.matching += other.matching
        self.never_lit += other.never_lit
        self.outdated += other.outdated
        self.differing |= other.differing
        self.differing_on_rim |= other.differing_on_rim
        self.differences |= other.differences

    def __repr__(self) -> str:
        return f"<LightReport {', '.join(f'{n} {kind}' for kind, n in self.counts().items())}>"


def compare_light(
    stored: StoredLight,
    light: Callable[[Cell, Cell], NDArray[np.uint16]],
    loaded: Callable[[Cell, Cell], NDArray[np.bool_]],
    progress: Progress,
    within: Box = EVERYWHERE,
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
        if stored._has_sky(key) and any(stored._has_sky(other) is False for other in around):
            return True
        span = stored._span(x, z)
        # A box that cuts off the top lets the sky in all the way down.
        return not all(is_whole(other) for other in [*around, (x, span[-1], z)] if other[1] in span)

    for done, (key, validity) in enumerate(validities.items(), 1):
        box = section_box(key, stored.side)
        if not within.meets(box):
            continue
        if validity is Validity.NEVER_LIT:
            report.never_lit.append(key)
        elif validity is Validity.OUTDATED:
            report.outdated.append(key)
        else:
            is_loaded = loaded(*box)
            kept, fresh = (
                stored.light(*box) * is_loaded,
                stored._as_kept(key, light(*box)) * is_loaded,
            )
            if cells := int(np.count_nonzero(kept != fresh)):
                (report.differing_on_rim if on_rim(key) else report.differing)[key] = cells
                report.differences[key] = _largest_difference(stored, box.low, kept, fresh)
            else:
                report.matching.append(key)
        progress(done, len(validities))
    return report


def _largest_difference(
    stored: StoredLight, low: Cell, kept: NDArray[np.uint16], fresh: NDArray[np.uint16]
) -> LightDifference:
    names, shifts = zip(*stored._channels, strict=True)
    old, new = ((light[..., None] >> np.array(shifts)) & FULL_LEVEL for light in (kept, fresh))
    place = np.unravel_index(np.abs(old - new).argmax(), old.shape)
    cell = tuple(np.add(low, place[:3]).tolist())
    return LightDifference(cell, names[place[3]], int(old[place]), int(new[place]))
