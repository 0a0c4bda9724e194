"""Relighting saved worlds against a bare round trip of their files, both on one thread."""

import argparse
import contextlib
import functools
import os
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.tiling import Tiler, definitions_of, stored_chunks
from benchmarks.timing import best_seconds
from pipelines import relight_world
from pipelines.formats.hytale.reader import HytaleSource
from pipelines.formats.opening import open_source
from pipelines.saves import stages
from pipelines.support.work import THREADS_VARIABLE

MINECRAFT_GOAL, HYTALE_GOAL = 2, 4
ROUNDS = 5


def minecraft_round_trip(blobs: list[bytes]) -> None:
    import rapidnbt

    for blob in blobs:
        tree = rapidnbt.CompoundTag.from_binary_nbt(zlib.decompress(blob), False)
        zlib.compress(tree.to_binary_nbt(False))


def hytale_round_trip(blobs: list[bytes]) -> None:
    import bson
    import zstandard

    inflater, deflater = zstandard.ZstdDecompressor(), zstandard.ZstdCompressor()
    for blob in blobs:
        deflater.compress(bson.encode(bson.decode(inflater.decompress(blob))))


@contextlib.contextmanager
def timing_hytale_light() -> Iterator[list[float]]:
    """Yields a list, which gets the seconds of each tile's lighting."""
    seconds: list[float] = []
    light = stages.relight_for_server

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = light(*arguments)
        seconds.append(time.perf_counter() - start)
        return result

    with mock.patch.object(stages, "relight_for_server", timed):
        yield seconds


def measure(world: Path, definitions: Path | None, out: Path) -> bool:
    is_hytale = isinstance(open_source(world, None), HytaleSource)
    blobs = [blob for _, blob in stored_chunks(world)]
    round_trip = hytale_round_trip if is_hytale else minecraft_round_trip
    without_light: list[float] = []

    def relight() -> None:
        with timing_hytale_light() as lighting:
            start = time.perf_counter()
            relight_world(world, out, blocks=definitions)
            without_light.append(time.perf_counter() - start - sum(lighting))

    def prepare() -> Callable[[], None]:
        shutil.rmtree(out, ignore_errors=True)
        return relight

    best = best_seconds(
        {"ours": prepare, "bare": lambda: functools.partial(round_trip, blobs)}, ROUNDS
    )
    judged, goal = min(without_light[1:]), HYTALE_GOAL if is_hytale else MINECRAFT_GOAL
    part = f", of which reading and writing {judged:.3f} s" if is_hytale else ""
    print(
        f"{world.name:18} {len(blobs):5,} chunks: end to end {best['ours']:.3f} s{part}; "
        f"bare {best['bare']:.3f} s; {judged / best['bare']:.2f}x (goal {goal}x at most)"
    )
    return judged <= goal * best["bare"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="+", type=Path)
    parser.add_argument("--tiled", action="store_true", help="first fill a region with its chunks")
    arguments, met = parser.parse_args(), []
    os.environ[THREADS_VARIABLE] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in arguments.worlds:
            tiled = Path(scratch, chosen.name)
            if arguments.tiled:
                Tiler(chosen).write(tiled, regions=1)
            world = tiled if arguments.tiled else chosen
            met.append(measure(world, definitions_of(chosen), Path(scratch, "out")))
    sys.exit(not all(met))
