"""A tick of players and grenades beside a compiled scalar loop. Exits with 1 below the goal."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

import jaxcore
from benchmarks.maps import chosen_maps, standing_cells
from benchmarks.scalar_movers import ScalarMovers
from benchmarks.timing import best_seconds, meets_goal
from pipelines import Controls, Players, World

COUNT, TICKS = 10_000, 60
GOAL = 0.5 / 60  # seconds: half of a tick
SCAN_GOAL = 1.5


class Match(NamedTuple):
    """Players who run on, turning slowly and jumping now and then, and a grenade from each."""

    feet: NDArray[Any]
    controls: Controls  # for each tick
    throws: NDArray[Any]

    @property
    def hands(self) -> NDArray[Any]:
        return self.feet + np.array([0, 0.4, 0])


def make_match(world: World) -> Match:
    random = np.random.default_rng(0)
    feet = random.choice(standing_cells(world), COUNT) + random.uniform(0.3, 0.7, (COUNT, 3))
    feet[:, 1] -= 0.299
    yaw = random.uniform(-np.pi, np.pi, COUNT) + random.normal(0, 0.05, (TICKS, COUNT)).cumsum(0)
    right = np.tile(random.integers(-1, 2, COUNT) * 1.0, (TICKS, 1))
    jump = random.random(yaw.shape) < 0.02
    controls = Controls(yaw, np.ones_like(yaw), right, jump, sprint=np.zeros_like(jump))
    throws = jaxcore.throw_velocity(yaw[0], random.uniform(-1, 1, COUNT), random.random(COUNT))
    return Match(feet, controls, np.asarray(throws))


def scalar_loop(movers: ScalarMovers, match: Match) -> tuple[Any, Any]:
    feet, speeds, ladders = match.feet.copy(), np.zeros((COUNT, 3)), movers.no_ladders(COUNT)
    grenades, throws = match.hands, match.throws.copy()
    for yaw, forward, right, jump, _ in zip(*map(np.asarray, match.controls), strict=True):
        movers.step_players(feet, speeds, ladders, forward, right, jump, yaw)
        movers.step_grenades(grenades, throws)
    return feet, grenades


def host_calls(world: World, match: Match) -> tuple[Any, Any]:
    players, grenades, throws = Players.at(match.feet), match.hands, match.throws
    for controls in zip(*map(np.asarray, match.controls), strict=True):
        players = world.step_players(players, Controls(*controls))
        after = world.step_grenades(grenades, throws)
        grenades, throws = np.asarray(after.position), np.asarray(after.velocity)
    return players.position, grenades


@functools.partial(jax.jit, static_argnames="backend")
def one_scan(grid: jaxcore.Grid, match: Match, backend: str | None = None) -> tuple[Any, Any]:
    def tick(state: Any, controls: Controls) -> tuple[Any, None]:
        players = jaxcore.step_players(grid, state[0], controls, backend=backend)
        grenades = jaxcore.step_grenades(grid, *state[1:], backend=backend)
        return (players, grenades.position, grenades.velocity), None

    first = Players.at(match.feet), match.feet.at[:, 1].add(0.4), match.throws  # type: ignore
    (players, grenades, _), _ = jax.lax.scan(tick, first, match.controls)
    return players.position, grenades


def measure(name: str, world: World) -> tuple[float, float]:
    """Returns the seconds for a tick through the host's calls, and a scan's gain on the loop."""
    match = make_match(world)
    on_device = jax.device_put(match)
    runs: dict[str, Callable[[], Any]] = {
        "scalar loop": functools.partial(scalar_loop, ScalarMovers(world), match),
        "host calls": functools.partial(host_calls, world, match),
        "one scan": lambda: jax.block_until_ready(one_scan(world.grid, on_device)),
        "portable": lambda: jax.block_until_ready(one_scan(world.grid, on_device, "portable")),
    }
    expected = np.array(runs["scalar loop"]())
    for who, run in runs.items():
        # A rounding can decide a collision, and such a mover then goes its own way.
        agreeing = np.mean(np.abs(np.array(run()) - expected).max(axis=-1) < 0.01)
        if agreeing < 0.98:
            sys.exit(f"{name}: only {agreeing:.1%} of the movers end alike in {who}")
    seconds = best_seconds(
        {who: functools.partial(lambda r: r, run) for who, run in runs.items()}, 3
    )
    times = "   ".join(f"{who} {1000 * time / TICKS:5.2f}" for who, time in seconds.items())
    print(f"{name:12} ms a tick: {times}", flush=True)
    return seconds["host calls"] / TICKS, seconds["scalar loop"] / seconds["one scan"]


def main() -> int:
    seconds, gains = zip(*(measure(*chosen) for chosen in chosen_maps(__doc__)), strict=True)
    slowest = max(seconds)
    print(f"movers: {1000 * slowest:.1f} ms at worst (goal {1000 * GOAL:.1f})")
    return int(not meets_goal("a scan beside the scalar loop", gains, SCAN_GOAL) or slowest > GOAL)


if __name__ == "__main__":
    sys.exit(main())
