"""Runs any mix of selectors for one tick."""

from __future__ import annotations

import collections
from collections.abc import Callable, Collection, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxcore import Horizontal, Stab
from pipelines.combat.melee.areas import AOECircle, AOECylinder, Raycast, pick_in_area
from pipelines.combat.melee.bodies import Bodies, Crowd
from pipelines.combat.melee.picks import (
    NO_BLOCKS,
    NO_ENTITIES,
    Picks,
    Selection,
    Surroundings,
    Swings,
    joined,
    rows_of,
)
from pipelines.combat.melee.sweeps import sweep
from pipelines.device.inputs import require
from pipelines.voxels.block import Block
from pipelines.world.world import World, view_of

Selector = Stab | Horizontal | AOECircle | AOECylinder | Raycast


def select_targets(
    world: World | None,
    bodies: Bodies,
    selectors: Selector | Sequence[Selector],
    attackers: ArrayLike,
    before: ArrayLike = 0.0,
    after: ArrayLike = 1.0,
    *,
    blocks: ArrayLike = True,
    key: jax.Array | None = None,
    tags_of: Callable[[Block], Collection[str]] = lambda _: (),
) -> Selection:
    """Finds the entities and the blocks that some swings pick in one tick.

    The work follows the targets near each swing. An attacker never picks itself.

    Args:
        world: Its blocks are targets, and hide others. With None there are only entities.
        bodies: All entities.
        selectors: One for each swing, or one for all.
        attackers: `[swing]`, each one's place among the bodies.
        before: The share of its run time that each swing had reached by the last tick.
        after: The share that it reaches now.
        blocks: Whether each swing picks blocks.
        key: A JAX random key, for random hit points in place of centroids.
        tags_of: Gives the tags of a block, for a `Raycast` that asks for one.

    Returns:
        The entities and the blocks, by swing and then nearest first.

    Examples:
        >>> bodies = vx.Bodies.at([(0, 0, 0), (0, 0, -2), (0, 0, 2)])
        >>> vx.select_targets(None, bodies, vx.Stab(end=3), attackers=[0]).entities.target.tolist()
        [1]
    """
    rows = np.atleast_1d(attackers)
    if rows.size and (
        rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(bodies.yaw)
    ):
        raise ValueError(f"attackers must be places among the {len(bodies.yaw)} bodies")
    settings = (
        require(before, "before"),
        require(after, "after"),
        np.logical_and(blocks, world is not None),
    )
    starts, ends, wants_blocks = (np.broadcast_to(setting, len(rows)) for setting in settings)
    swings = Swings(
        number=np.arange(len(rows)),
        attacker=rows,
        before=starts,
        after=ends,
        wants_blocks=wants_blocks,
    )
    require(bodies.position[rows.astype(np.intp)], "the attackers' positions")
    grid, table = view_of(world).grid_and_blocks() if world else (None, ())
    stage = Surroundings(world, grid, table, Crowd(bodies), key, tags_of)

    groups = [
        (selector, rows_of(swings, places)) for selector, places in _grouped(selectors, len(rows))
    ]
    for selector, _ in groups:
        _check(selector)
    sweeps: list[Any] = [group for group in groups if isinstance(group[0], Stab | Horizontal)]
    found = [Selection(NO_ENTITIES, NO_BLOCKS), *([sweep(stage, sweeps)] if sweeps else [])]
    found += [
        pick_in_area(s, stage, own) for s, own in groups if not isinstance(s, Stab | Horizontal)
    ]
    return Selection(*(_in_order(joined(parts)) for parts in zip(*found, strict=True)))


def _grouped(selectors: Any, count: int) -> list[tuple[Selector, Any]]:
    if isinstance(selectors, Selector):
        return [(selectors, slice(None))] if count else []
    places = collections.defaultdict(list)
    for place, selector in enumerate(selectors):
        places[id(selector)].append(place)
    groups = [(selectors[own[0]], np.array(own)) for own in places.values()]
    if len(selectors) != count or not all(isinstance(each, Selector) for each, _ in groups):
        raise ValueError(f"selectors must be one selector, or one for each of {count} swings")
    return groups


def _check(selector: Selector) -> None:
    for name, value in selector._asdict().items():
        shape = (3,) if name.startswith("offset") else ()
        if name != "block_tag" and not (np.shape(value) == shape and np.isfinite(value).all()):
            numbers = "three finite numbers" if shape else "one finite number"
            raise ValueError(f"a selector's {name} must be {numbers}, not {value!r}")


def _in_order(picks: Picks) -> Picks:
    return rows_of(picks, np.lexsort((*np.atleast_2d(picks.target.T), picks.distance, picks.swing)))
