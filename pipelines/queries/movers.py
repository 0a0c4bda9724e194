"""A world's queries for players, points and grenades."""

import abc
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import jaxcore
from jaxcore import (
    Controls,
    GrenadePhysics,
    Grenades,
    Grid,
    PlayerPhysics,
    Players,
)
from jaxcore.batching import as_array, leading_axes, namespace_of
from jaxcore.movers.collide import PLAYER_SIZE, Collisions
from jaxcore.movers.grenades import Blasts
from jaxcore.movers.players import spread_controls
from jaxcore.movers.ticks import check_physics, check_ticks
from pipelines.placement.mirror import resident
from pipelines.queries.rows import Positions, as_vectors, call_on_rows, require, require_vectors


class MoverQueries(abc.ABC):
    """Each calls the kernel of the same name in `jaxcore`, where its arguments are set out.

    NumPy in gives NumPy out, with positions in the precision that they came in. Device arrays in
    give device arrays out.
    """

    @property
    @abc.abstractmethod
    def grid(self) -> Grid: ...

    def collide_players(
        self,
        feet: ArrayLike,
        scale: ArrayLike = 1.0,
        *,
        size: ArrayLike = PLAYER_SIZE,
        backend: str | None = None,
    ) -> Collisions:
        """Tests upright boxes of `scale` times `size` against the blocks.

        The world's sides and unloaded space are walls, while above and below it all is free. Feet
        that rest exactly on a floor do not collide. A position that is not finite does.
        """
        grid, (offsets, cells, _) = self.grid, Positions.of(feet, "feet")

        def kernel(feet: Any, cells: Any, size: Any, scale: Any) -> Collisions:
            return jaxcore.collide_players(
                grid, feet, scale, size=size, origin_cell=cells, backend=backend
            )

        return call_on_rows(kernel, (offsets, cells, _sizes(size)), [require(scale, "scale", 0)])

    def collide_points(
        self, points: ArrayLike, ignore_soft: ArrayLike = False, *, backend: str | None = None
    ) -> Collisions:
        """Tests points against the blocks that hold them. Ladders and unloaded space are free."""
        grid, (offsets, cells, _) = self.grid, Positions.of(points, "points")

        def kernel(points: Any, cells: Any, flags: Any) -> Collisions:
            return jaxcore.collide_points(grid, points, flags, origin_cell=cells, backend=backend)

        return call_on_rows(kernel, (offsets, cells), [_flags(ignore_soft)])

    def step_players(
        self,
        players: Players,
        controls: Controls = Controls(),
        scale: ArrayLike = 1.0,
        *,
        size: ArrayLike = PLAYER_SIZE,
        physics: PlayerPhysics = PlayerPhysics(),
        ticks: int | None = None,
        backend: str | None = None,
    ) -> Players:
        """Moves players by one tick. With `ticks`, returns the state after each of so many."""
        if not isinstance(players, Players):
            raise TypeError("players must be Players; make the first with Players.at(feet)")
        grid, ticks, constants = self.grid, check_ticks(ticks), _constants(physics, PlayerPhysics)
        feet = Positions.of(require_vectors(players.position, "position"), "position")
        velocity = require_vectors(players.velocity, "velocity")
        vectors = *feet[:2], velocity, as_array(players.ladder), _sizes(size)
        scalars = _flags(players.climbing), _flags(players.dead), require(scale, "scale", 0)
        given = Controls._make(
            [*map(require, controls[:3], Controls._fields), _flags(controls.jump)]
        )

        def kernel(
            position: Any, cells: Any, velocity: Any, ladder: Any, size: Any, *rest: Any
        ) -> Any:
            climbing, dead, scale, *given = rest
            state = Players(position, velocity, climbing, ladder, dead)
            options: Any = {"physics": constants, "ticks": ticks, "backend": backend}
            return jaxcore.step_players(
                grid, state, Controls(*given), scale, size=size, origin_cell=cells, **options
            )

        if ticks is None:
            after = call_on_rows(kernel, vectors, (*scalars, *given), shared=physics)
        else:
            timed = spread_controls(
                namespace_of(given), given, ticks, leading_axes(vectors, scalars)
            )
            after = call_on_rows(kernel, vectors, scalars, ticks, timed, physics)
        return after._replace(position=feet.absolute(after.position))

    def step_grenades(
        self,
        positions: ArrayLike,
        velocities: ArrayLike,
        *,
        physics: GrenadePhysics = GrenadePhysics(),
        ticks: int | None = None,
        backend: str | None = None,
    ) -> Grenades:
        """Moves or bounces grenades for one tick. With `ticks`, returns each of so many."""
        grid, ticks, constants = self.grid, check_ticks(ticks), _constants(physics, GrenadePhysics)
        starts = Positions.of(require_vectors(positions, "positions"), "positions")
        speeds = require_vectors(velocities, "velocities")

        def kernel(positions: Any, cells: Any, speeds: Any) -> Grenades:
            options: Any = {"physics": constants, "ticks": ticks, "backend": backend}
            return jaxcore.step_grenades(grid, positions, speeds, origin_cell=cells, **options)

        after = call_on_rows(kernel, (*starts[:2], speeds), (), ticks, shared=physics)
        position, point = map(starts.absolute, (after.position, after.point))
        return after._replace(position=position, point=point)

    def blast_players(
        self,
        origins: ArrayLike,
        feet: ArrayLike,
        scale: ArrayLike = 1.0,
        *,
        backend: str | None = None,
    ) -> Blasts:
        """Finds which players a blast damages: those in its sight, within `2 + max(1, scale)`."""
        grid, blasts = self.grid, Positions.of(require_vectors(origins, "origins"), "origins")
        targets = require_vectors(feet, "feet")
        leading_axes((blasts.offsets, targets))  # it says so if they do not broadcast

        def kernel(origins: Any, cells: Any, feet: Any, scale: Any) -> Blasts:
            return jaxcore.blast_players(
                grid, origins, feet, scale, origin_cell=cells, backend=backend
            )

        vectors = *blasts[:2], blasts.relative(targets)
        return call_on_rows(kernel, vectors, [require(scale, "scale", 0)])


def _constants(physics: Any, kind: type) -> Any:
    check_physics(physics, kind)
    return resident(physics)


def _sizes(size: ArrayLike) -> Any:
    return as_vectors(require(size, "size", 0), "size")


def _flags(given: Any) -> Any:
    return as_array(given).astype(np.bool_)
