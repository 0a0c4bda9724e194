"""Points against moving volumes, beside an R-tree. Exits with 1 below the goals."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import rtree
from numpy.typing import NDArray

from benchmarks.timing import best_seconds, grows_linearly, meets_goal
from pipelines import Volume, VolumeIndex, VolumeShape

POINTS, VOLUMES = 100_000, 10_000
GOAL = 3


class Field:
    """Boxes, spheres and cylinders 2 to 16 wide, as dense at any scale, and three vast ones."""

    def __init__(self, scale: int) -> None:
        self._random = random = np.random.default_rng(0)
        size = np.array([512 * scale**0.5, 64, 512 * scale**0.5])
        self.points = random.random((POINTS * scale, 3)) * size
        places = random.random((VOLUMES * scale, 3)) * size
        radii = random.uniform(1, 8, len(places))
        radii[:3] = 100
        self.volumes = [
            Volume(str(number), place, _shape(number % 3, radius))
            for number, (place, radius) in enumerate(zip(places, radii, strict=True))
        ]

    def move_a_tenth(self) -> list[Volume]:
        chosen = self._random.choice(len(self.volumes), len(self.volumes) // 10, replace=False)
        for number, step in zip(chosen, self._random.uniform(-1, 1, (len(chosen), 3)), strict=True):
            self.volumes[number] = self.volumes[number].moved_to(
                self.volumes[number].position + step
            )
        return [self.volumes[number] for number in chosen]

    def bounds(self) -> NDArray[Any]:
        """Returns `[volume, 2, 3]`."""
        corners = [(v.shape.low, v.shape.high) for v in self.volumes if v.shape]
        return np.array(corners) + np.array([v.position for v in self.volumes])[:, None]


def _shape(kind: int, radius: float) -> VolumeShape:
    if kind == 0:
        return VolumeShape.box((-radius,) * 3, (radius,) * 3)
    return VolumeShape.sphere(radius) if kind == 1 else VolumeShape.cylinder(radius, radius)


def build_tree(field: Field) -> Any:
    bounds = field.bounds()
    entries = np.arange(len(bounds)), bounds[:, 0].copy(), bounds[:, 1].copy()
    return rtree.index.Index(entries, properties=rtree.index.Property(dimension=3))


def check(field: Field, index: VolumeIndex) -> None:
    """The tree gives the bounds that hold each point, which are then tested exactly."""
    volumes, counts = build_tree(field).intersection_v(field.points, field.points)
    points = np.repeat(np.arange(len(counts)), counts.astype(int))
    low, high = np.moveaxis(field.bounds()[volumes], 1, 0)
    is_round = np.array([(0, 0, 0), (1, 1, 1), (1, 0, 1)])[volumes % 3]
    inside = (((2 * field.points[points] - low - high) / (high - low)) ** 2 * is_round).sum(1) <= 1
    found = index.query(field.points)
    ours = found.point * len(field.volumes) + [int(volume.id) for volume in found.volume]
    differing = np.setxor1d(ours, (points * len(field.volumes) + volumes)[inside])
    if len(differing) > len(ours) * 1e-5:  # a point may lie within a rounding of a round surface
        sys.exit(f"{len(differing)} of {len(ours)} matches differ from the tree's")


def measure(scale: int) -> dict[str, float]:
    field, index = Field(scale), VolumeIndex()
    index.rebuild(field.volumes)
    tree = build_tree(field)

    def prepare_tick() -> Callable[[], object]:
        moved = field.move_a_tenth()

        def tick() -> object:
            for volume in moved:
                index.mark_changed(volume)
            index.apply_pending()
            return index.query(field.points)

        return tick

    seconds = best_seconds(
        {
            "tick": prepare_tick,
            "query alone": lambda: lambda: index.query(field.points),
            "rtree's query": lambda: lambda: tree.intersection_v(field.points, field.points),
        },
        rounds=7 if scale == 1 else 2,
    )
    check(field, index)
    times = "   ".join(f"{who} {1000 * time:.1f}" for who, time in seconds.items())
    print(f"{len(field.points):,} points, {len(field.volumes):,} volumes, ms: {times}", flush=True)
    return seconds


def main() -> int:
    small, large = measure(1), measure(10)
    is_fast = meets_goal("a tick", [small["rtree's query"] / small["tick"]], GOAL)
    return int(not (grows_linearly(small["tick"], large["tick"]) and is_fast))


if __name__ == "__main__":
    sys.exit(main())
