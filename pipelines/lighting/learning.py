"""Infers the emission and opacity of undefined blocks from the light that a game stored.

A cell's light follows from its own block and its six neighbours' light. So each cell votes against
the definitions that would have given it another level, and the one with the fewest such votes wins.
Hard bounds would not do, since games leave seams and stale light behind.
"""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import Opacity
from jaxcore.light.types import FULL_LEVEL, SKY_SHIFT
from jaxcore.sections import SIDE, UNLOADED
from pipelines.formats.hytale.light import HytaleLight
from pipelines.formats.report import LearntRow
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import CellBox, read_box, section_box
from pipelines.voxels.contents import Contents
from pipelines.voxels.stored_light import StoredLight, Validity

_LEVELS = np.arange(FULL_LEVEL + 1)
_OPACITIES = tuple(Opacity)  # solid is first, and so wins ties
_ABOVE = 3  # among the results of `_neighbours`
_MOST_SKY_IN_WALLS = 0.1  # the share of solid cells; a seam has fewer, and a lost array has all

Levels = NDArray[np.int8]


class Subject(NamedTuple):
    """What a row is learnt for: a state in Minecraft, and a name in Hytale."""

    key: str
    name: str
    is_fluid: bool = False


class Votes(NamedTuple):
    """What the cells of one subject say.

    Attributes:
        cells: Their number.
        against: `[channel, emission, opacity]`, the cells that contradict a definition. Minecraft
            has one channel.
        brightest: `[channel]`, the highest level that a cell has without a brighter neighbour.
        ruled_out: `[opacity]`, those that it cannot have whatever the cells say.
    """

    cells: int
    against: NDArray[np.int64]
    brightest: NDArray[np.int64]
    ruled_out: NDArray[np.bool_]

    def plus(self, other: "Votes") -> "Votes":
        brightest = np.maximum(self.brightest, other.brightest)
        against = self.against + other.against
        return Votes(self.cells + other.cells, against, brightest, self.ruled_out)


class _Tally(NamedTuple):
    """Votes by id. Each row is one kind of cell, of which there may be many."""

    ids: NDArray[np.integer]
    counts: NDArray[np.integer]
    against: NDArray[np.integer] | NDArray[np.bool_]
    brightest: NDArray[np.integer]


def take_votes(contents: Contents, box: CellBox) -> dict[Subject, Votes]:
    """Returns the votes of a box's undefined cells. The chunks around it must be loaded too."""
    stored, votes = contents.stored, dict[Subject, Votes]()
    is_hytale = isinstance(stored, HytaleLight)
    subjects = {}
    for block_id, name in contents.unknown.items():
        block = contents.blocks[block_id]
        subject = Subject(name, name, block.empty) if is_hytale else Subject(str(block), name)
        votes.setdefault(subject, _no_votes(block, is_hytale))
        if not block.fluid or block.empty or not is_hytale:  # or either may be what glows
            subjects[block_id] = subject
    if stored is None or not subjects:
        return votes
    is_subject = np.zeros(UNLOADED + 1, bool)
    is_subject[list(subjects)] = True
    if isinstance(stored, HytaleLight):
        tallies = _hytale_tallies(contents, stored, is_subject, box)
    else:
        tallies = _minecraft_tallies(contents, stored, is_subject, box)
    for tally in tallies:
        for block_id in np.unique(tally.ids).tolist():
            own, former = tally.ids == block_id, votes[subjects[block_id]]
            against = np.tensordot(tally.counts[own], tally.against[own], axes=1)
            cells, brightest = int(tally.counts[own].sum()), tally.brightest[own].max(axis=0)
            more = former._replace(cells=cells, against=against, brightest=brightest)
            votes[subjects[block_id]] = former.plus(more)
    return votes


def add_votes(parts: Iterable[Mapping[Subject, Votes]]) -> dict[Subject, Votes]:
    total: dict[Subject, Votes] = {}
    for part in parts:
        for subject, votes in part.items():
            total[subject] = total[subject].plus(votes) if subject in total else votes
    return total


def decide(votes: Mapping[Subject, Votes]) -> dict[Subject, LearntRow]:
    """Returns each subject's likeliest definition."""
    by_name = collections.defaultdict[str, list[NDArray[np.int64]]](list)
    for subject, own in votes.items():
        by_name[subject.name].append(own.against)
    totals = {name: np.sum(parts, axis=0) for name, parts in by_name.items()}
    return {subject: _best_row(votes[subject], totals[subject.name]) for subject in sorted(votes)}


def _best_row(votes: Votes, against_name: NDArray[np.int64]) -> LearntRow:
    """Ties go by the other states of the name, then to the darkest, then to the most solid."""
    fewest = votes.against.min(axis=1, keepdims=True)
    by_opacity = np.where(votes.ruled_out, np.inf, fewest.sum(axis=(0, 1)))
    is_best = (votes.against == fewest) & (by_opacity == by_opacity.min())
    ranks = np.where(is_best, against_name * len(_LEVELS) + _LEVELS[:, None], np.inf)
    opacity = int(ranks.min(axis=1).sum(axis=0).argmin())
    light = ranks[..., opacity].argmin(axis=1)
    in_doubt = {
        "opacity": is_best.any(axis=(0, 1)).sum() > 1,
        # Lamps that were generated as ores are stored dark, and outvote those that shine.
        "light": np.any(is_best.any(axis=2).sum(axis=1) > 1) or np.any(votes.brightest > light),
    }
    return LearntRow(
        opacity=_OPACITIES[opacity].name.title(),
        light=np.broadcast_to(light, 3).tolist(),
        cells=votes.cells,
        guessed=[key for key, is_guess in in_doubt.items() if is_guess],
    )


def _no_votes(block: Block, is_hytale: bool) -> Votes:
    possible: Sequence[Opacity] = _OPACITIES
    if block.occlusion or block.empty:  # a slab's shape decides, and a fluid has no opacity
        possible = [block.opacity]
    elif not is_hytale:
        possible = [Opacity.SOLID, Opacity.SEMITRANSPARENT, Opacity.TRANSPARENT]
    against = np.zeros((3 if is_hytale else 1, len(_LEVELS), len(_OPACITIES)), np.int64)
    return Votes(0, against, np.zeros(len(against), np.int64), ~np.isin(_OPACITIES, possible))


def _minecraft_tallies(
    contents: Contents, stored: StoredLight, is_subject: NDArray[np.bool_], box: CellBox
) -> Iterator[_Tally]:
    blocks = contents.blocks
    lit = {(x, z) for (x, _, z), validity in stored._validities() if validity is Validity.VALID}
    has_shape = _by_id([bool(block.occlusion) for block in blocks])
    is_wall = _by_id([block.opacity == Opacity.SOLID for block in blocks]) & ~is_subject
    for key, is_voter in contents.store.find(is_subject, box):
        window = section_box(key).grown(1)
        is_lit = read_box(window, lambda at: (at[0], at[2]) in lit, stored.side, np.bool_)
        is_voter &= _inner(is_lit)
        if not is_voter.any():
            continue
        ids, light = contents.store.read(window), stored._read(window)
        walls = light[is_wall[ids] & is_lit]
        if np.count_nonzero(walls >> SKY_SHIFT) > _MOST_SKY_IN_WALLS * len(walls):
            continue
        # Light may be stopped by a neighbour's shape, and may come from where it is not known.
        is_unclear = (has_shape[ids] & (light > 0)) | (ids == UNLOADED) | ~is_lit
        is_voter &= ~np.logical_or.reduce(_neighbours(is_unclear))
        lamp, sky = _level(light, 0), _level(light, SKY_SHIFT)
        is_under_sky = _neighbours(sky)[_ABOVE] == FULL_LEVEL
        seen = (_inner(lamp), _brightest(lamp), _inner(sky), _brightest(sky), is_under_sky)
        yield _tally_minecraft(_inner(ids)[is_voter], [each[is_voter] for each in seen])


def _tally_minecraft(ids: NDArray[np.uint16], seen: Sequence[np.ndarray]) -> _Tally:
    """Takes each cell's level and its neighbours', for lamps and sky, and if full sky is above."""
    sizes = (UNLOADED, *[len(_LEVELS)] * len(seen))
    kinds, counts = np.unique(np.ravel_multi_index((ids, *seen), sizes), return_counts=True)
    kind_ids, *levels = np.unravel_index(kinds, sizes)
    lamp, lamp_beside, sky, sky_beside, is_under_sky = (each[:, None, None] for each in levels)
    loss = np.where(np.equal(_OPACITIES, Opacity.SOLID), FULL_LEVEL, 1)
    falls_freely = (is_under_sky > 0) & np.equal(_OPACITIES, Opacity.TRANSPARENT)
    due_sky = np.where(falls_freely, FULL_LEVEL, np.maximum(sky_beside - loss, 0))
    against = (lamp != np.maximum(_LEVELS[:, None], lamp_beside - loss)) | (sky != due_sky)
    return _Tally(kind_ids, counts, against[:, None], (lamp * (lamp >= lamp_beside))[:, 0])


def _hytale_tallies(
    contents: Contents, stored: HytaleLight, is_subject: NDArray[np.bool_], box: CellBox
) -> Iterator[_Tally]:
    """Yields the votes of a Hytale tile's cells on its undefined blocks.

    Local light knows only its own section, so cells vote by their neighbours within that.
    """
    for key, is_voter in contents.store.find(is_subject, box):
        if not stored._has_local_light(key):
            continue
        whole = section_box(key)
        ids, light = contents.store.read(whole), np.pad(stored.local_light(*whole), 1)
        is_air = np.pad(ids == 0, 1)
        colours = [_level(light, shift) for shift in (0, 4, 8)]
        against = [_against_opacities(each, is_air) for each in (*colours, _level(light, 12))]
        seen = [
            *(_inner(colour) for colour in colours),
            *(_inner(colour) >= _brightest(colour) for colour in colours),
            *np.logical_or.reduce(against),
        ]
        yield _tally_hytale(ids[is_voter], [each[is_voter] for each in seen])


def _against_opacities(level: Levels, is_air: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
    """Returns for each opacity the cells that cannot have it, by the air beside them."""
    own = _inner(level)
    darkest_air = np.minimum.reduce(_neighbours(np.where(is_air, level, FULL_LEVEL)))
    brightest_air, drop = _brightest(level * is_air), own - darkest_air
    # Air has its light from a neighbour, so one that is alone in being brighter passed it on.
    brighter = np.add.reduce([beside > own for beside in _neighbours(level)], dtype=np.int8)
    fed = np.pad(np.where(_inner(is_air) & (brighter == 1) & (own > 0), own, -FULL_LEVEL), 1)
    passes = {
        loss: (own > loss) & np.logical_or.reduce([air == own - loss for air in _neighbours(fed)])
        for loss in (1, 2)
    }
    is_dimmed = own < brightest_air - 1
    is_undimmed = (own > 0) & (own == brightest_air - 1) & (brightest_air == _brightest(level))
    against = {
        Opacity.SOLID: passes[1] | passes[2] | is_dimmed,
        Opacity.SEMITRANSPARENT: (drop > 2) | passes[1] | is_dimmed,
        Opacity.CUTOUT: (drop > 2) | passes[1] | is_undimmed,
        Opacity.TRANSPARENT: (drop > 1) | is_dimmed,
    }
    return [against[opacity] for opacity in _OPACITIES]


def _tally_hytale(ids: NDArray[np.uint16], seen: Sequence[np.ndarray]) -> _Tally:
    """Takes each cell's three levels, whether it is their source, and the opacities it lacks."""
    sizes = (UNLOADED, *[len(_LEVELS)] * len(seen))
    kinds, counts = np.unique(np.ravel_multi_index((ids, *seen), sizes), return_counts=True)
    kind_ids, *parts = np.unravel_index(kinds, sizes)
    level, is_source, by_opacity = np.split(np.stack(parts, axis=1), [3, 6], axis=1)
    own = level[..., None]
    by_emission = (own < _LEVELS) | ((own > _LEVELS) & (is_source[..., None] > 0))
    against = by_emission[..., None] + by_opacity[:, None, None]
    return _Tally(kind_ids, counts, against, level * is_source)


def _by_id(flags: Sequence[bool]) -> NDArray[np.bool_]:
    return np.pad(flags, (0, UNLOADED + 1 - len(flags)))


def _level(light: NDArray[np.uint16], shift: int) -> Levels:
    return (light >> shift & FULL_LEVEL).astype(np.int8)


def _inner(window: np.ndarray) -> np.ndarray:
    """Returns the section in a window, which has one more cell on every side."""
    return window[1:-1, 1:-1, 1:-1]


def _neighbours(window: np.ndarray) -> list[np.ndarray]:
    """Returns what lies beside each cell of a window's section: at -x, +x, -y, +y, -z and +z."""
    corners = ((0, 1, 1), (2, 1, 1), (1, 0, 1), (1, 2, 1), (1, 1, 0), (1, 1, 2))
    return [window[x : x + SIDE, y : y + SIDE, z : z + SIDE] for x, y, z in corners]


def _brightest(window: Levels) -> Levels:
    return np.maximum.reduce(_neighbours(window))
