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
from jaxcore.sections import SIDE, UNLOADED
from pipelines.support.work import Progress
from pipelines.voxels.boxes import EVERYWHERE, Cell, CellBox, Key, Section, section_box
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
    light: Callable[[Key], Section],
    ids: Callable[[Key], Section],
    progress: Progress,
    within: CellBox = EVERYWHERE,
) -> LightReport:
    """Compares the game's sections that meet a box. `light` and `ids` give our own sections."""
    report = LightReport(stored.side)
    validities = dict(sorted(stored._validities(), key=lambda item: item[0]))

    @functools.cache
    def is_whole(key: Key) -> bool:
        return bool(np.max(_part_of(ids, key, stored.side)) < UNLOADED)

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

    xs, ys, zs = within.in_units_of(stored.side)
    for done, (key, validity) in enumerate(validities.items(), 1):
        if key[0] not in xs or key[1] not in ys or key[2] not in zs:
            continue
        if validity is Validity.NEVER_LIT:
            report.never_lit.append(key)
        elif validity is Validity.OUTDATED:
            report.outdated.append(key)
        elif both := _where_unlike(stored, key, light, ids):
            cells = int(np.count_nonzero(np.not_equal(*both)))
            (report.differing_on_rim if on_rim(key) else report.differing)[key] = cells
            low = section_box(key, stored.side).low
            report.differences[key] = _largest_difference(stored, low, *both)
        else:
            report.matching.append(key)
        progress(done, len(validities))
    return report


def _where_unlike(
    stored: StoredLight, key: Key, light: Callable[[Key], Section], ids: Callable[[Key], Section]
) -> tuple[NDArray[np.uint16], NDArray[np.uint16]] | None:
    """Returns a section's stored and fresh light in its loaded cells, or None if they agree."""
    kept, fresh = np.asarray(stored._section(key), np.uint16), _part_of(light, key, stored.side)
    if (kept == fresh).all():  # as most are, which spares the steps below
        return None
    is_loaded = np.broadcast_to(_part_of(ids, key, stored.side) != UNLOADED, (stored.side,) * 3)
    kept, fresh = kept * is_loaded, stored._as_kept(key, fresh * is_loaded)
    return None if (kept == fresh).all() else (kept, fresh)


def _part_of(sections: Callable[[Key], Section], key: Key, side: int) -> NDArray[np.uint16]:
    """Returns one of the game's sections from within one of ours. A uniform one has no axes."""
    across, (x, y, z) = SIDE // side, key
    section = np.asarray(sections((x // across, y // across, z // across)), np.uint16)
    if not section.ndim:
        return section
    return section.reshape((across, side) * 3)[x % across, :, y % across, :, z % across]


def _largest_difference(
    stored: StoredLight, low: Cell, kept: NDArray[np.uint16], fresh: NDArray[np.uint16]
) -> LightDifference:
    names, shifts = zip(*stored._channels, strict=True)
    old, new = ((light[..., None] >> np.array(shifts)) & FULL_LEVEL for light in (kept, fresh))
    place = np.unravel_index(np.abs(old - new).argmax(), old.shape)
    cell = tuple(np.add(low, place[:3]).tolist())
    return LightDifference(cell, names[place[3]], int(old[place]), int(new[place]))
