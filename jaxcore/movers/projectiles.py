"""The flight of arrows, bullets and bombs, by the Hytale server's rules."""

from __future__ import annotations

import enum
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import (
    any_in_batches,
    as_cells,
    as_floats,
    as_vectors,
    device_arrays_in,
    flatten,
    leading_axes,
    namespace_of,
    narrowed,
    spread,
)
from jaxcore.grid.types import Grid, check_grid, id_at, of_state
from jaxcore.movers.sweeps import Contacts, Sweeps, Targets, sweep_blocks, sweep_boxes
from jaxcore.movers.ticks import check_ticks, run_ticks
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.sections import split_point
from jaxcore.shapes import Trait
from jaxcore.solids import Box

_UP = np.array([[0, 1, 0]], np.float32)
_WATER_DENSITY = 1000
_STEEPEST_FLOOR = 0.5  # the least upward part of its normal
# A box this deep in a face only touches it. That is more than its position's rounding.
_SKIN, _SKIN_PER_BLOCK = 2.0**-14, 2.0**-21
_SLIDE_LIFT = 2.0**-16  # of its speed, so that rounding does not turn a slide into the ramp

FASTEST = 100_000_000
"""In blocks a second along any axis. A sweep's time grows with its length."""


class FlightStatus(enum.IntEnum):
    """What became of a projectile in its last tick."""

    LAUNCHED = 0
    """It has yet to move. Its first tick has no gravity or drag."""
    FLYING = 1
    BOUNCED = 2
    """It bounced off a block, and flies on."""
    HIT = 3
    """It met a hitbox, and has stopped."""
    MISSED = 4
    """It came to rest on a block."""
    STOPPED = 5
    """It hit or missed in an earlier tick, or is not finite. It stays as it is."""


class ProjectilePhysics(NamedTuple):
    """How projectiles fly, in blocks and seconds. Each field is one for all, or one for each.

    Attributes:
        box: Relative to the position, as `[..., 3]` corners. It is never turned.
        gravity: In blocks per second squared. Without it there is no drag either.
        terminal_speed: At which drag balances gravity in the air.
        terminal_speed_in_water: The same in any fluid.
        density: Water's is 1,000, so a projectile with less floats.
        water_entry_loss: The share of its speed that it loses on entering a fluid.
        turning_drag: Adds so much drag, over its mass, for each radian that its pitch rose in
            the last tick, and takes it away as that falls. It is the game's
            `RotationForce` under `VelocityDamped`.
        bounciness: The share of its speed that a contact with a block leaves.
        bounce_limit: The least blocks per tick at which it then flies on.
        bounce_count: How often it may bounce, or -1 for any number of times.
        sticks: Whether it comes to rest on walls and ceilings too. Otherwise it drops from them.
        rolls: Whether it slides on where it would have come to rest.
        rolling_friction: The share of its speed that a tick of sliding leaves.
    """

    box: Box = Box((-0.075,) * 3, (0.075,) * 3)
    gravity: Numbers = 0.0
    terminal_speed: Numbers = 50.0
    terminal_speed_in_water: Numbers = 15.0
    density: Numbers = 700.0
    water_entry_loss: Numbers = 0.2
    turning_drag: Numbers = 0.0
    bounciness: Numbers = 0.0
    bounce_limit: Numbers = 0.4
    bounce_count: Numbers = -1
    sticks: Numbers = False
    rolls: Numbers = False
    rolling_friction: Numbers = 0.99


@readable(status=FlightStatus)
@by_rows
class Projectiles(NamedTuple):
    """The state of each projectile. Make the first with `Projectiles.launched`.

    Attributes:
        position: `[..., 3]`.
        velocity: `[..., 3]`, in blocks per second.
        normal: `[..., 3]`, of the face that it met in the last tick. Otherwise zero, as for one
            that started within a block or a hitbox.
        cell: `[..., 3]`, of the block that it met in the last tick. Otherwise zero.
        status: `[...]`, a `FlightStatus`.
        target: `[...]`, the number of the hitbox that it has hit, or -1.
        shooter: `[...]`, the entity that it passes through, or -1.
        bounces: `[...]`, how many blocks it has met.
        turn: `[...]`, by how many radians its pitch rose in the last tick.
        in_water: `[...]`, whether it began its last tick in a fluid.
    """

    position: Float[AnyArray, "*batch 3"]
    velocity: Float[AnyArray, "*batch 3"]
    normal: Float[AnyArray, "*batch 3"]
    cell: Int32[AnyArray, "*batch 3"]
    status: Int32[AnyArray, "*batch"]
    target: Int32[AnyArray, "*batch"]
    shooter: Int32[AnyArray, "*batch"]
    bounces: Int32[AnyArray, "*batch"]
    turn: Float[AnyArray, "*batch"]
    in_water: Bool[AnyArray, "*batch"]

    @classmethod
    def launched(
        cls, positions: Numbers, velocities: Numbers, shooters: Numbers = -1
    ) -> Projectiles:
        """Makes the first state of some projectiles, in full shapes, as `scan` needs them.

        Args:
            positions: `[..., 3]`. The leading axes of all arguments broadcast.
            velocities: `[..., 3]`, in blocks per second.
            shooters: `[...]`, the entity that each passes through.

        Returns:
            Projectiles that have yet to move.
        """
        xp = namespace_of(positions, velocities, shooters)
        vectors = [as_floats(xp, positions, "positions"), as_floats(xp, velocities, "velocities")]
        if xp is jnp:  # a step gives float32, and the carry of a scan must keep its type
            vectors = list(map(narrowed, vectors))
        _check_speeds(vectors[1])
        shooter = xp.asarray(shooters, np.int32)
        batch = leading_axes(vectors, shooter)
        position, velocity = (xp.broadcast_to(field, (*batch, 3)).copy() for field in vectors)
        return cls(
            position,
            velocity,
            normal=xp.zeros((*batch, 3), np.float32),
            cell=xp.zeros((*batch, 3), np.int32),
            status=xp.full(batch, FlightStatus.LAUNCHED.value, np.int32),
            target=xp.full(batch, -1, np.int32),
            shooter=xp.broadcast_to(shooter, batch).copy(),
            bounces=xp.zeros(batch, np.int32),
            turn=xp.zeros(batch, np.float32),
            in_water=xp.zeros(batch, bool),
        )

    @property
    def is_moving(self) -> Bool[AnyArray, "*batch"]:
        """Whether each has neither hit nor missed yet."""
        return self.status < FlightStatus.HIT.value


_VECTORS = {"position": "f4", "velocity": "f4", "normal": "f4", "cell": "i4"}  # with their types
_SCALARS = {
    "status": "i4",
    "target": "i4",
    "shooter": "i4",
    "bounces": "i4",
    "turn": "f4",
    "in_water": "?",
}


def step_projectiles(
    grid: Grid | None,
    projectiles: Projectiles,
    physics: ProjectilePhysics | None = None,
    hitboxes: Box | None = None,
    *,
    entities: ArrayLike | None = None,
    tick_rate: ArrayLike = 30.0,
    ticks: int | None = None,
    origin_cell: ArrayLike | None = None,
    hitbox_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Projectiles:
    """Flies projectiles for one tick, each to the first collider or hitbox that its box meets.

    It passes through neither at any speed up to the limit, which is 100,000,000 blocks a second.
    Unloaded space counts as air.

    Args:
        grid: The world, from `World.grid` or `make_grid`, or None for no blocks.
        projectiles: Their state.
        physics: Its fields broadcast to the projectiles' axes, and may be traced. By default there
            is no gravity.
        hitboxes: `[box, 3]` corners, in the world and not relative to entities. A box that is not
            finite is absent. The work follows the boxes near each projectile.
        entities: `[box]`, whose each is, from 0 up. By default each is an entity of its own.
        tick_rate: Ticks per second.
        ticks: Runs so many ticks in one `scan`, and returns each along a new first axis.
        origin_cell: `[..., 3]` integers to which the positions are relative.
        hitbox_cell: The same for the hitboxes. By default it is `origin_cell`.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Their next state, whose `status` says what happened.

    Examples:
        >>> arrow = vx.Projectiles.launched((4, 3, 7), (0, 0, -6))
        >>> flight = vx.kernels.step_projectiles(
        ...     floor.grid, arrow, vx.ProjectilePhysics(gravity=25), ticks=30
        ... )
        >>> round(float(flight.position[-1, 1]), 3), bool(flight.is_moving[-1])
        (1.075, False)
    """
    if grid is not None:
        check_grid(grid)
    physics = ProjectilePhysics() if physics is None else physics
    if not isinstance(physics, ProjectilePhysics):
        raise TypeError(f"physics must be ProjectilePhysics, not {physics!r}")
    _check_speeds(projectiles.velocity)
    types = (_VECTORS | _SCALARS).items()
    state = Projectiles(
        **{name: narrowed(getattr(projectiles, name), kind) for name, kind in types}
    )
    box = Box(*(as_vectors(corner, "physics.box") for corner in physics.box))
    constants = ProjectilePhysics(
        box=box, **{name: narrowed(n) for name, n in _numbers(physics).items()}
    )
    cells = origin_cell if hitbox_cell is None else hitbox_cell
    targets = None if hitboxes is None else _as_targets(hitboxes, entities, cells)
    timing = narrowed(tick_rate), check_ticks(ticks)
    return _step_projectiles(
        grid, targets, state, constants, as_cells(origin_cell), *timing, backend
    )


def _check_speeds(velocities: AnyArray) -> None:
    """Refuses the host's speeds that are too high. On a device such a projectile is stopped."""
    if not device_arrays_in(velocities):
        speeds = np.abs(velocities)
        if (fastest := speeds.max(initial=0, where=np.isfinite(speeds))) > FASTEST:
            raise ValueError(
                f"a projectile's limit is {FASTEST:,} blocks a second, not {fastest:g}"
            )


def _numbers(physics: ProjectilePhysics) -> dict[str, Numbers]:
    """Returns all constants but the box."""
    return {name: value for name, value in physics._asdict().items() if name != "box"}


def _as_targets(
    hitboxes: Box, entities: ArrayLike | None, cells: ArrayLike | None
) -> tuple[AnyArray | None, ...] | None:
    vectors = (
        *(as_vectors(corner, "hitboxes") for corner in hitboxes),
        as_cells(cells, "hitbox_cell"),
    )
    owners = None if entities is None else narrowed(entities, np.int32)
    shape = leading_axes(vectors[:2])
    if len(shape) > 1 or leading_axes(vectors, () if owners is None else owners) != shape:
        raise ValueError(
            "hitboxes must have [box, 3] corners, and a cell and an entity for each or all"
        )
    return None if 0 in shape else (*vectors, owners)


@functools.partial(jax.jit, static_argnames=("ticks", "backend"))
def _step_projectiles(
    grid: Grid | None,
    hitboxes: tuple[Array, ...] | None,
    state: Projectiles,
    physics: ProjectilePhysics,
    origin_cell: Array,
    tick_rate: Array,
    ticks: int | None,
    backend: str | None,
) -> Projectiles:
    vectors, scalars = ([getattr(state, name) for name in names] for names in (_VECTORS, _SCALARS))
    batch = leading_axes((vectors, physics.box, origin_cell), (scalars, _numbers(physics)))

    def rows_of(field: Array, row_axes: int) -> Array:
        """Gives each `[row, 3]` or `[row, 1]`. What all projectiles share stays single."""
        flat = flatten(jax.lax.broadcast_to_rank(field, len(batch) + row_axes), batch)
        return flat if row_axes else flat[:, None]

    box = Box(*(rows_of(corner, 1) for corner in physics.box))
    numbers = jax.tree.map(lambda field: rows_of(field, 0), _numbers(physics))
    targets = None if hitboxes is None else _split_targets(*hitboxes)
    tick = _FlightTick(
        grid,
        targets,
        ProjectilePhysics(box=box, **numbers),
        rows_of(origin_cell, 1),
        tick_rate,
        backend,
    )

    def step(state: Projectiles, _: None) -> Projectiles:
        if 0 in batch:
            return state
        flat = {
            name: rows_of(field, int(name in _VECTORS)) for name, field in state._asdict().items()
        }
        return jax.tree.map(
            lambda new, old: new.reshape(old.shape), tick.run(Projectiles(**flat)), state
        )

    shapes = dict.fromkeys(_VECTORS, (*batch, 3)) | dict.fromkeys(_SCALARS, batch)
    first = Projectiles(**{name: spread(getattr(state, name), shapes[name]) for name in shapes})
    return run_ticks(step, first, None, ticks)


def _split_targets(low: Array, high: Array, cells: Array, entities: Array | None = None) -> Targets:
    low, high, cells = spread((low, high, cells), (*(leading_axes((low, high)) or (1,)), 3))
    base, _, is_valid = split_point((low + high) / 2, cells)
    shift, numbers = (base - cells).astype(jnp.float32), jnp.arange(len(low), dtype=jnp.int32)
    owners = numbers if entities is None else spread(entities, numbers.shape)
    return Targets(owners, base, low - shift, high - shift, is_valid & jnp.all(low <= high, axis=1))


class _FlightTick(NamedTuple):
    """One tick of a flat batch. All arrays are `[row, 3]` or `[row, 1]`."""

    grid: Grid | None
    targets: Targets | None
    physics: Any
    origin_cells: Array
    rate: Array
    backend: str | None

    def run(self, before: Any) -> Projectiles:
        sweeps = self._sweeps_from(before)
        moves, in_water = sweeps.wanted[:, None], self._is_in_water(sweeps.base)
        velocity = self._accelerated(before, in_water)
        turn = _rise_in_pitch(before.velocity, velocity)
        velocity, block = self._to_blocks(sweeps, velocity, before.bounces)
        box = self._to_boxes(sweeps._replace(move=velocity / self.rate), before.shooter)

        hits = (box.time <= block.time) & (box.time < jnp.inf)
        meets_block = ~hits & (block.time < jnp.inf)
        time = jnp.minimum(jnp.minimum(box.time, block.time), 1)
        rebound, status = self._off_block(velocity, block.normal, before.bounces)
        status = jnp.where(meets_block, status, FlightStatus.FLYING.value)
        status = jnp.where(hits, FlightStatus.HIT.value, status)
        return Projectiles(
            position=jnp.where(
                moves, before.position + velocity / self.rate * time, before.position
            ),
            velocity=jnp.where(moves & ~hits, jnp.where(meets_block, rebound, velocity), 0),
            normal=jnp.where(hits, box.normal, block.normal),
            cell=jnp.where(meets_block, block.what, 0),
            status=jnp.where(moves, status, FlightStatus.STOPPED.value).astype(jnp.int32),
            target=jnp.where(hits, box.what, before.target),
            shooter=before.shooter,
            bounces=before.bounces + meets_block.astype(jnp.int32),
            turn=jnp.where(moves, turn, 0),
            in_water=jnp.where(moves, in_water, before.in_water),
        )

    def _sweeps_from(self, state: Any) -> Sweeps:
        """Returns sweeps that have no move yet."""
        low, high = self.physics.box
        cells = spread(self.origin_cells, state.position.shape)
        base, middle, is_valid = split_point(state.position + (low + high) / 2, cells)
        is_valid &= (jnp.abs(state.velocity) <= FASTEST).all(axis=1) & (high - low < jnp.inf).all(
            axis=1
        )
        skin = _SKIN + _SKIN_PER_BLOCK * jnp.abs(state.position).max(axis=1)
        half = jnp.maximum((high - low) / 2, 2 * skin[:, None])  # a thinner box could pass a seam
        return Sweeps(
            base, middle, half, jnp.zeros_like(middle), skin, is_valid & state.is_moving[:, 0]
        )

    def _is_in_water(self, cells: Array) -> Array:
        if self.grid is None:
            return jnp.zeros((len(cells), 1), bool)
        blocks = id_at(self.grid, cells)
        traits = jax.vmap(functools.partial(of_state, self.grid.shapes.traits))(blocks)
        return (traits & Trait.FLUID.value != 0)[:, None]

    def _accelerated(self, state: Any, in_water: Array) -> Array:
        physics, size = self.physics, self.physics.box.high - self.physics.box.low
        enters = in_water & ~state.in_water
        velocity = state.velocity * jnp.where(enters, 1 - physics.water_entry_loss, 1)
        terminal = jnp.where(in_water, physics.terminal_speed_in_water, physics.terminal_speed)
        # Each face drags by its area, where the top's counts as 1.
        areas = jnp.where(jnp.all(size > 0, axis=1, keepdims=True), _divided(size[:, 1:2], size), 1)
        speed = _dot(jnp.abs(velocity), areas)
        drag = _divided(jnp.abs(physics.gravity) * speed, terminal**2)
        mass = physics.density * size.prod(axis=1, keepdims=True)
        drag += _divided(physics.turning_drag * state.turn, mass)
        weight = physics.gravity * jnp.where(
            in_water, 1 - _divided(_WATER_DENSITY, physics.density), 1
        )
        velocity = velocity * jnp.clip(1 - drag / self.rate, 0, 1) - _UP * weight / self.rate
        return jnp.where(state.status == FlightStatus.LAUNCHED.value, state.velocity, velocity)

    def _to_blocks(self, sweeps: Sweeps, velocity: Array, bounces: Array) -> tuple[Array, Contacts]:
        """Sweeps projectiles to the blocks, and returns their velocities and first contacts.

        A projectile that rolls, and lies against a block already, slides along that instead.
        """
        if self.grid is None:
            return velocity, _no_contacts(sweeps.base)
        first = self._sweep_blocks(self.grid, sweeps, velocity)
        slides = (self.physics.rolls != 0) & (first.time == 0) & _has_face(first.normal)
        slides &= ~self._bounces(velocity, bounces)

        def slide() -> tuple[Array, Contacts]:
            assert self.grid is not None
            lift = jnp.where(
                jnp.abs(first.normal).max(axis=1, keepdims=True) < 1, _SLIDE_LIFT, 0
            ) * _length_of(velocity)
            along = velocity - first.normal * (_dot(velocity, first.normal) - lift)
            along *= self.physics.rolling_friction
            second = self._sweep_blocks(self.grid, sweeps._replace(wanted=slides[:, 0]), along)
            return jax.tree.map(
                functools.partial(jnp.where, slides), (along, second), (velocity, first)
            )

        def slide_if_any() -> tuple[Array, Contacts]:
            return jax.lax.cond(any_in_batches(slides), slide, lambda: (velocity, first))

        return jax.lax.platform_dependent(
            cuda=slide, default=slide_if_any
        )  # a branch waits for the host

    def _sweep_blocks(self, grid: Grid, sweeps: Sweeps, velocity: Array) -> Contacts:
        time, normal, cell = sweep_blocks(grid, _moving(sweeps, velocity / self.rate), self.backend)
        return Contacts(time[:, None], _divided(normal, _length_of(normal)), cell)

    def _to_boxes(self, sweeps: Sweeps, shooters: Array) -> Contacts:
        if self.targets is None:
            return _no_contacts(shooters)
        found = sweep_boxes(
            self.targets, _moving(sweeps, sweeps.move), shooters[:, 0], self.backend
        )
        return Contacts(found.time[:, None], found.normal, found.what[:, None])

    def _bounces(self, velocity: Array, earlier: Array) -> Array:
        physics = self.physics
        may = (physics.bounce_count < 0) | (earlier.astype(jnp.float32) < physics.bounce_count)
        return may & (_length_of(velocity) * physics.bounciness / self.rate >= physics.bounce_limit)

    def _off_block(self, velocity: Array, normal: Array, earlier: Array) -> tuple[Array, Array]:
        """Returns the velocity and the status after a contact with a block."""
        physics, has_face = self.physics, _has_face(normal)
        rebound = (velocity - 2 * normal * _dot(velocity, normal)) * physics.bounciness
        bounces, rolls = (
            has_face & self._bounces(velocity, earlier),
            has_face & (physics.rolls != 0),
        )
        rests = ~rolls & ((physics.sticks != 0) | (normal[:, 1:2] >= _STEEPEST_FLOOR) | ~has_face)
        rolling = jnp.where(rolls, rebound * (1 - _UP) * physics.rolling_friction, 0)
        status = jnp.where(rests, FlightStatus.MISSED.value, FlightStatus.FLYING.value)
        return jnp.where(bounces, rebound, rolling), jnp.where(
            bounces, FlightStatus.BOUNCED.value, status
        )


def _moving(sweeps: Sweeps, move: Array) -> Sweeps:
    return sweeps._replace(move=move, wanted=sweeps.wanted & jnp.isfinite(move).all(axis=1))


def _no_contacts(what: Array) -> Contacts:
    never = jnp.full((len(what), 1), jnp.inf, jnp.float32)
    return Contacts(never, jnp.zeros((len(what), 3), jnp.float32), jnp.zeros_like(what))


def _rise_in_pitch(before: Array, after: Array) -> Array:
    (level, up), (new_level, new_up) = (
        (_length_of(v * (1 - _UP)), v[:, 1:2]) for v in (before, after)
    )
    return jnp.arctan2(new_up * level - up * new_level, level * new_level + up * new_up)


def _has_face(normal: Array) -> Array:
    return jnp.any(normal != 0, axis=1, keepdims=True)


def _dot(first: Array, second: Array) -> Array:
    """Returns each row's dot product by hand, as XLA is slow to reduce so short an axis."""
    x, y, z = jnp.split(first * second, 3, axis=1)
    return x + y + z


def _length_of(vectors: Array) -> Array:
    return jnp.sqrt(_dot(vectors, vectors))


def _divided(dividend: Array | float, divisor: Array) -> Array:
    """Gives 0 where the divisor is."""
    return jnp.where(divisor == 0, 0, dividend / jnp.where(divisor == 0, 1, divisor))
