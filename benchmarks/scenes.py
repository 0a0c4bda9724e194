"""The worlds to measure on, as dense arrays that the peers can take too."""

import argparse
import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipelines import Block, DarkLampWarning, Opacity, World
from pipelines.world import terrain

_MOST_CELLS = 1 << 27

warnings.simplefilter("ignore", DarkLampWarning)  # real scenes have such blocks


@dataclasses.dataclass(frozen=True)
class Scene:
    name: str
    ids: NDArray[np.uint16]
    blocks: Sequence[Block]

    def world(self) -> World:
        """Every scene has Hytale's light rules, which are what the queue flood implements."""
        return World.from_array(self.ids, self.blocks)


def chosen_scenes(description: str | None) -> Iterator[Scene]:
    """Yields the scenes named on the command line, or else generated ones."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "worlds", nargs="*", type=Path, help="worlds, or .npz files with ids, opacity and light"
    )
    parser.add_argument("--blocks", action="append", help="block definitions")
    parser.add_argument("--box", nargs=6, type=int, help="the low and the high corner to load")
    parser.add_argument("--tile", type=int, default=1, help="repeats each scene along x and z")
    arguments = parser.parse_args()
    for scene in _scenes(parser, arguments):
        yield dataclasses.replace(
            scene, ids=np.tile(scene.ids, (arguments.tile, 1, arguments.tile))
        )


def _scenes(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> Iterator[Scene]:
    for path in arguments.worlds:
        if path.suffix == ".npz":
            yield _from_arrays(path)
            continue
        box = (arguments.box[:3], arguments.box[3:]) if arguments.box else None
        world = World.open(path, arguments.blocks, box=box)
        if np.prod(world.bounds.shape, dtype=float) > _MOST_CELLS:
            parser.error(f"{path} spans {world.bounds}, too much for a dense array; give a --box")
        blocks = [dataclasses.replace(block, occlusion=()) for block in world.blocks]
        yield Scene(path.name, world.block_ids(*world.bounds), blocks)
    if not arguments.worlds:
        yield Scene("hills", terrain.generate((256, 128, 256), seed=1), terrain.BLOCKS)
        ground = terrain.generate((256, 160, 256), seed=2)
        yield Scene("open sky", np.pad(ground, [(0, 0), (0, 160), (0, 0)]), terrain.BLOCKS)


def _from_arrays(path: Path) -> Scene:
    with np.load(path) as arrays:
        rows = enumerate(zip(arrays["opacity"].tolist(), arrays["light"].tolist(), strict=True))
        blocks = [Block(f"block{n}", Opacity(opacity), light) for n, (opacity, light) in rows]
        return Scene(path.stem, arrays["ids"], blocks)
