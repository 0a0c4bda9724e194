"""The shaped worlds that the benchmarks run on: maps, builds and saves, or a generated one."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipelines import Block, Part, Shape, World


def chosen_maps(description: str | None) -> Iterator[tuple[str, World]]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("maps", nargs="*", type=Path, help="anything that World.open takes")
    parser.add_argument("--blocks", type=Path, help="their .babylon model file")
    parser.add_argument("--box", type=int, nargs=6, help="the cells to load: low, then high")
    arguments = parser.parse_args()
    box = arguments.box and (arguments.box[:3], arguments.box[3:])
    for path in arguments.maps:
        world = World.open(path, arguments.blocks, box=box)
        ids = world.block_ids(*world.bounds)
        yield path.stem, World.from_array(ids, world.blocks, rules=world.rules)  # moved to 0
    if not arguments.maps:
        yield "generated", _generated()


def standing_cells(world: World) -> NDArray[np.intp]:
    """Returns the empty cells that lie on a block which stops rays."""
    ids = world.block_ids(*world.bounds)
    floors = np.argwhere(world.stop_mask("blocks")[ids[:, :-1]] & (ids[:, 1:] == 0))
    return floors + np.array([0, 1, 0])


def _generated() -> World:
    """Terraces, strewn with ramps, posts, leaning crates and ladders."""
    leaning = [(0.8, -0.6, 0, 0.5), (0.6, 0.8, 0, 0.45), (0, 0, 1, 0.5)]
    shapes = [
        Shape("wedge"),
        Shape("aabb", [(0.1, 0, 0.4, 0.3, 1, 0.6), (0, 0.6, 0.45, 1, 0.8, 0.55)]),
        Shape("obb", [Part((-0.3, -0.3, -0.3), (0.3, 0.3, 0.3), leaning)]),
        Shape("ladder", [(0.2, 0, 0.9, 0.8, 1, 1)]),
    ]
    shaped = [Block(each.kind, shape=each, rotation=yaw) for each in shapes for yaw in range(4)]
    random = np.random.default_rng(0)
    ground = np.kron(random.integers(1, 5, (8, 1, 8)), np.ones((4, 1, 4), int))
    heights = np.arange(10)[None, :, None]
    strewn = random.integers(2, 2 + len(shaped), ground.shape) * (random.random(ground.shape) < 0.3)
    ids = (heights < ground) + (heights == ground) * strewn
    return World.from_array(ids, ["air", "stone", *shaped])
