"""Compares our blocks and fresh light with what prismarine reads from the same regions.

It takes an overworld of game 1.18 to 1.21, and exits with 1 if cells differ or 2 if it cannot tell.

npm install prismarine-provider-anvil@2.13 minecraft-data
NODE_PATH=node_modules python scripts/cross_check.py world/region 1.21.1
"""

import argparse
import itertools
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines import World

READER = Path(__file__).with_suffix(".js")
AIR = {"air", "cave_air", "void_air"}

Place = tuple[int, int]


class Chunk(NamedTuple):
    """A chunk as prismarine reads it, with arrays indexed `[x, y, z]`."""

    low: list[int]
    high: list[int]
    names: list[str]
    ids: NDArray[np.uint16]
    sky: NDArray[np.uint8]
    block: NDArray[np.uint8]


def parse_chunk(line: bytes, stream: IO[bytes]) -> Chunk:
    header = json.loads(line)
    shape = np.subtract(header["high"], header["low"])
    count = int(shape.prod())
    ids = np.frombuffer(stream.read(2 * count), np.uint16).reshape(shape)
    sky, block = np.frombuffer(stream.read(2 * count), np.uint8).reshape(2, *shape)
    return Chunk(header["low"], header["high"], header["names"], ids, sky, block)


def prismarine_chunks(folder: Path, version: str) -> Iterator[Chunk]:
    command = ["node", str(READER), str(folder), version]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as node:
        assert node.stdout is not None
        for line in node.stdout:
            yield parse_chunk(line, node.stdout)
    if node.returncode:
        raise subprocess.CalledProcessError(node.returncode, command)


def plain_name(name: str) -> str:
    """Returns a name without its namespace, and "air" for all kinds of air, which share an id."""
    name = name.removeprefix("minecraft:")
    return "air" if name in AIR else name


def compare(world: World, chunk: Chunk) -> Counter[str]:
    ours = np.array([plain_name(block.name) for block in world.blocks])
    theirs = np.array([plain_name(name) for name in chunk.names])
    is_other_name = ours[:, None] != theirs[None, :]
    light = world.light(chunk.low, chunk.high)
    return Counter(
        cells=light.size,
        name=int(is_other_name[world.block_ids(chunk.low, chunk.high), chunk.ids].sum()),
        sky=int((light >> 12 != chunk.sky).sum()),
        block=int((light & 15 != chunk.block).sum()),
    )


def is_inner(place: Place, counts: dict[Place, Counter[str]]) -> bool:
    steps = itertools.product((-1, 0, 1), repeat=2)
    return all((place[0] + dx, place[1] + dz) in counts for dx, dz in steps)


def report(title: str, counts: list[Counter[str]]) -> None:
    total = sum(counts, Counter[str]())
    print(
        f"{title}: {len(counts):,} chunks, {total['cells']:,} cells; {total['name']:,} differ in "
        f"name, {total['sky']:,} in sky light and {total['block']:,} in block light"
    )


def cross_check(folder: Path, version: str) -> int:
    world = World.open(folder)
    world.relight()
    counts = {
        (chunk.low[0] // 16, chunk.low[2] // 16): compare(world, chunk)
        for chunk in prismarine_chunks(folder, version)
    }
    if not counts:
        print("prismarine found no finished chunk", file=sys.stderr)
        return 2
    # The game lit the rim beside unfinished chunks that we do not read, so it is told apart.
    report("inner", [count for place, count in counts.items() if is_inner(place, counts)])
    report("rim", [count for place, count in counts.items() if not is_inner(place, counts)])
    report("all", list(counts.values()))
    return int(any(count["name"] or count["sky"] or count["block"] for count in counts.values()))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a folder of region files")
    parser.add_argument("version", help="the game that saved them, such as 1.21.1")
    arguments = parser.parse_args()
    try:
        return cross_check(arguments.folder, arguments.version)
    except subprocess.CalledProcessError:  # Node has printed the reason
        return 2


if __name__ == "__main__":
    sys.exit(main())
