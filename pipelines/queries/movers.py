"""Feeds the kernels for players, points and grenades. `World` documents each of these."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import jaxcore
from jaxcore import (
    Controls,
    GrenadePhysics,
    Grenades,
    Grid,
    LightRules,
    PlayerPhysics,
    Players,
)
from jaxcore.arrays import AnyArray
from jaxcore.batching import as_array, leading_axes, namespace_of
from jaxcore.movers.collide import PLAYER_SIZE, Collisions
from jaxcore.movers.grenades import Blasts
from jaxcore.movers.players import by_rank, spread_controls
from jaxcore.movers.ticks import check_physics, check_ticks
from pipelines.device.inputs import Positions, as_vectors, call_on_rows, require, require_vectors
from pipelines.device.mirror import resident
from pipelines.rays.caster import Caster
from pipelines.voxels.format import Game

_HYTALE_PLAYER_SIZE = (0.65, 1.8, 0.65)


class UsualPlayer(NamedTuple):
    size: tuple[float, float, float]
    physics: PlayerPhysics


def usual_player(rules: LightRules, game: Game | None) -> UsualPlayer:
    """Returns the player of a world's game. Hytale's walks and jumps as Minecraft's does."""
    if game is Game.HYTALE:
        return UsualPlayer(_HYTALE_PLAYER_SIZE, jaxcore.MINECRAFT_PHYSICS)
    if game is Game.MINECRAFT or rules.reads_block_states:
        return UsualPlayer(jaxcore.MINECRAFT_PLAYER_SIZE, jaxcore.MINECRAFT_PHYSICS)
    return UsualPlayer(PLAYER_SIZE, PlayerPhysics())


def collide_players(
    grid: Grid, feet: ArrayLike, scale: ArrayLike, *, size: ArrayLike, backend: str | None
) -> Collisions:
    offsets, cells, _ = Positions.of(feet, "feet")

    def kernel(feet: Any, cells: Any, size: Any, scale: Any) -> Collisions:
        return jaxcore.collide_players(
            grid, feet, scale, size=size, origin_cell=cells, backend=backend
        )

    return call_on_rows(kernel, (offsets, cells, _sizes(size)), [require(scale, "scale", 0)])


def collide_points(
    grid: Grid, points: ArrayLike, ignore_soft: ArrayLike, *, backend: str | None
) -> Collisions:
    offsets, cells, _ = Positions.of(points, "points")

    def kernel(points: Any, cells: Any, flags: Any) -> Collisions:
        return jaxcore.collide_points(grid, points, flags, origin_cell=cells, backend=backend)

    return call_on_rows(kernel, (offsets, cells), [_flags(ignore_soft)])


def step_players(
    grid: Grid,
    players: Players,
    controls: Controls,
    scale: ArrayLike,
    *,
    size: ArrayLike,
    physics: PlayerPhysics,
    ticks: int | None,
    backend: str | None,
) -> Players:
    if not isinstance(players, Players):
        raise TypeError("players must be Players; make the first with Players.at(feet)")
    ticks, constants = check_ticks(ticks), _constants(physics, PlayerPhysics)
    feet = Positions.of(require_vectors(players.position, "position"), "position")
    own_vectors, own_scalars = by_rank(players._replace(position=feet.offsets))
    require_vectors(players.velocity, "velocity")
    vectors = [feet.cells, _sizes(size), *map(as_array, own_vectors.values())]
    scalars = [*map(as_array, own_scalars.values()), require(scale, "scale", 0)]
    given = Controls(
        yaw=require(controls.yaw, "yaw"),
        forward=require(controls.forward, "forward"),
        right=require(controls.right, "right"),
        jump=_flags(controls.jump),
        sprint=_flags(controls.sprint),
    )

    def kernel(cells: AnyArray, size: AnyArray, *rest: AnyArray) -> Players:
        names = [*own_vectors, *own_scalars]
        state, (scale, *given) = Players(**dict(zip(names, rest, strict=False))), rest[len(names) :]
        options: Any = {"physics": constants, "ticks": ticks, "backend": backend}
        return jaxcore.step_players(
            grid, state, Controls(*given), scale, size=size, origin_cell=cells, **options
        )

    if ticks is None:
        after = call_on_rows(kernel, vectors, [*scalars, *map(as_array, given)], shared=physics)
    else:
        timed = spread_controls(namespace_of(given), given, ticks, leading_axes(vectors, scalars))
        after = call_on_rows(kernel, vectors, scalars, ticks, list(map(as_array, timed)), physics)
    return after._replace(position=feet.absolute(after.position))


def step_grenades(
    grid: Grid,
    positions: ArrayLike,
    velocities: ArrayLike,
    *,
    physics: GrenadePhysics,
    ticks: int | None,
    backend: str | None,
) -> Grenades:
    ticks, constants = check_ticks(ticks), _constants(physics, GrenadePhysics)
    starts = Positions.of(require_vectors(positions, "positions"), "positions")
    speeds = require_vectors(velocities, "velocities")

    def kernel(positions: Any, cells: Any, speeds: Any) -> Grenades:
        options: Any = {"physics": constants, "ticks": ticks, "backend": backend}
        return jaxcore.step_grenades(grid, positions, speeds, origin_cell=cells, **options)

    after = call_on_rows(kernel, (starts.offsets, starts.cells, speeds), (), ticks, shared=physics)
    position, point = map(starts.absolute, (after.position, after.point))
    return after._replace(position=position, point=point)


def blast_players(
    caster: Caster, origins: ArrayLike, feet: ArrayLike, scale: ArrayLike, *, backend: str | None
) -> Blasts:
    blasts = Positions.of(require_vectors(origins, "origins"), "origins")
    targets = require_vectors(feet, "feet")
    leading_axes((blasts.offsets, targets))  # it says so if they do not broadcast

    def kernel(origins: Any, cells: Any, feet: Any, scale: Any) -> Blasts:
        blast = caster.calling(jaxcore.blast_players, backend=backend)
        return blast(origins=origins, feet=feet, scale=scale, origin_cell=cells)

    vectors = blasts.offsets, blasts.cells, blasts.relative(targets)
    return call_on_rows(kernel, vectors, [require(scale, "scale", 0)])


def _constants(physics: Any, kind: type) -> Any:
    check_physics(physics, kind)
    return resident(physics)


def _sizes(size: ArrayLike) -> Any:
    return as_vectors(require(size, "size", 0), "size")


def _flags(given: Any) -> Any:
    return as_array(given).astype(np.bool_)
