"""Whole jobs on saved worlds against the bare codecs of their files, on one thread."""

import argparse
import contextlib
import functools
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from zlib_ng import zlib_ng

from benchmarks.tiling import Tiler, definitions_of, stored_chunks
from benchmarks.timing import best_seconds
from pipelines import World, relight_world
from pipelines.formats.hytale.reader import HytaleSource
from pipelines.formats.minecraft.chunk import decode_chunk
from pipelines.formats.minecraft.dimensions import Dimension
from pipelines.formats.opening import open_source
from pipelines.saves import stages
from pipelines.support.work import THREADS_VARIABLE

RELIGHT_GOAL, OPEN_GOAL, HYTALE_GOAL = 1.5, 4, 4
ROUNDS = 5


def measure_minecraft(world: Path, out: Path) -> bool:
    blobs = [blob for _, blob in stored_chunks(world)]
    plain = map(zlib_ng.decompress, blobs)
    finished = [data for data in plain if decode_chunk(data, Dimension(), with_blocks=False)]

    def relight() -> Callable[[], object]:
        shutil.rmtree(out, ignore_errors=True)
        return functools.partial(relight_world, world, out)

    contenders = {
        "inflate": lambda: lambda: list(map(zlib_ng.decompress, blobs)),
        "deflate": lambda: lambda: list(map(zlib_ng.compress, finished)),
        "relight": relight,
        "open": lambda: lambda: World.open(world).block_counts(),
    }
    best = best_seconds(contenders, ROUNDS)
    relighting = best["relight"] / (best["inflate"] + best["deflate"])
    opening = best["open"] / best["inflate"]
    print(
        f"{world.name:18} {len(finished):5,} chunks: relight {best['relight']:.3f} s, "
        f"{relighting:.2f}x (goal {RELIGHT_GOAL}x); open {best['open']:.3f} s, "
        f"{opening:.1f}x (goal {OPEN_GOAL}x)"
    )
    return relighting <= RELIGHT_GOAL and opening <= OPEN_GOAL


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
    if not isinstance(open_source(world, None), HytaleSource):
        return measure_minecraft(world, out)
    blobs = [blob for _, blob in stored_chunks(world)]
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
        {"ours": prepare, "bare": lambda: functools.partial(hytale_round_trip, blobs)}, ROUNDS
    )
    judged, goal = min(without_light[1:]), HYTALE_GOAL
    part = f", of which reading and writing {judged:.3f} s"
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
