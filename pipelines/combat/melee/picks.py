"""What selectors take and give."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jaxcore import Grid
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from pipelines.combat.melee.bodies import Crowd, Floats, Places
from pipelines.voxels.block import Block
from pipelines.world.world import World

_MOST_CELLS = 1 << 24


@readable()
@by_rows
class Picks(NamedTuple):
    """A row for each target that a swing picked.

    Attributes:
        swing: The swing's place in the call.
        target: An entity's place among the bodies, or a block's cell.
        point: Where it was hit.
        distance: From the eye to the point. For the other selectors, from their centre to the
            entity's position or entry point, or to the block's middle.
    """

    swing: Places
    target: np.ndarray
    point: Floats
    distance: Floats


@readable()
class Selection(NamedTuple):
    """The picks of a call, by swing and then nearest first."""

    entities: Picks
    blocks: Picks


NO_ENTITIES = Picks(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros((0, 3)), np.zeros(0))
NO_BLOCKS = NO_ENTITIES._replace(target=np.zeros((0, 3), np.intp))


class Swings(NamedTuple):
    """Uses of selectors in one tick."""

    number: Places
    attacker: Places
    before: Floats  # the share of the run time that had passed by the last tick
    after: Floats
    wants_blocks: NDArray[np.bool_]


class Surroundings(NamedTuple):
    """What all the swings of a call share."""

    world: World | None
    grid: Grid | None
    blocks: Sequence[Block]
    crowd: Crowd
    key: jax.Array | None
    tags_of: Callable[[Block], Collection[str]]


def rows_of(table: Any, chosen: Any) -> Any:
    return table._make(field[chosen] for field in table)


def joined(tables: Sequence[Any]) -> Any:
    return tables[0]._make(map(np.concatenate, zip(*tables, strict=True)))


def lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def check_cells(sizes: np.ndarray) -> None:
    if (most := sizes.astype(float).prod(axis=-1).max(initial=0)) > _MOST_CELLS:
        raise ValueError(f"a selector covers {most:,.0f} cells, and may cover {_MOST_CELLS:,}")
