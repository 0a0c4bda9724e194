"""Compiles the CUDA sources for the host, and lets them stand in for a card as the back end `cuda`.

They always get the undefined-behaviour sanitizer and never `-fwrapv`. Under `scripts/sanitize` they
get the address sanitizer too.
"""

import contextlib
import ctypes
import enum
import fcntl
import functools
import hashlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jaxlib
import pytest

from jaxcore import backends
from jaxcore.native import declarations, library, loading

SOURCE = Path(library.__file__).with_name("src")

_HERE = Path(__file__).parent
_FLAGS = [
    *("-std=c++20", "-O1", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing"),
    *("-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"),
    *("-fno-sanitize=null,vptr,object-size,pointer-overflow", "-fcf-protection=none"),
    *(["-fsanitize=address", "-g1"] if "asan" in os.environ.get("LD_PRELOAD", "") else []),
]


class Order(enum.IntEnum):
    """In which the blocks of a grid run, and the threads of a block between two barriers."""

    FORWARD = 0
    BACKWARD = 1
    SHUFFLED = 2


def stand_in(monkeypatch: pytest.MonkeyPatch) -> None:
    """Makes `backend="cuda"` run the twins on the CPU."""
    twins, target_of = _load(), library.target_of

    def target_on_host(kernel, backend):
        if backend != "cuda":
            return target_of(kernel, backend)
        return loading.register_handler(twins, kernel, "cuda_on_host")

    monkeypatch.setattr(library, "target_of", target_on_host)
    monkeypatch.setattr(library, "has_cuda", lambda: True)
    monkeypatch.setattr(backends, "has_card", lambda: True)


@contextlib.contextmanager
def scheduled(order: Order, without_barrier: tuple[str, int] = ("", 0)):
    """Runs threads in an order, and without the barrier at a file's line."""
    file, line = without_barrier
    _load().voxjax_schedule(order, file.encode(), line)
    try:
        yield
    finally:
        _load().voxjax_schedule(Order.FORWARD, b"", 0)


def joins_graphs(handler) -> bool:
    """Returns whether a library's handler lets XLA record it in a CUDA graph."""
    ask = _load().voxjax_joins_graphs
    ask.restype = ctypes.c_bool
    return ask(handler)


@functools.cache
def _load() -> ctypes.CDLL:
    sources = [*_HERE.glob("*.cc"), *sorted(SOURCE.glob("cuda/*.cu"))]
    inputs = [*sorted(path for path in SOURCE.rglob("*.*")), *sorted(_HERE.glob("*.[hc]*"))]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, inputs)) + repr(_FLAGS).encode())
    folder = _HERE.parents[1] / ".pytest_cache/cuda_on_host" / digest.hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the workers share one build
        if not (folder / "twins.so").exists():
            _build(sources, folder)
    return ctypes.CDLL(str(folder / "twins.so"))


def _build(sources: list[Path], folder: Path) -> None:
    (folder / "declared.h").write_text(declarations.header())
    includes = [f"-I{path}" for path in (_HERE, SOURCE, folder)]
    includes += ["-isystem", str(Path(jaxlib.__file__).with_name("include"))]

    def compile_one(source: Path) -> Path:
        built = folder / f"{source.stem}.o"
        if source.suffix == ".cu":
            own = [*_FLAGS, "-x", "c++", "-include", "cuda_runtime.h"]  # as nvcc does
        else:
            own = [flag for flag in _FLAGS if "sanitize" not in flag]
        subprocess.run(["g++", *own, *includes, "-c", source, "-o", built], check=True)
        return built

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        objects = list(threads.map(compile_one, sources))
    subprocess.run(["g++", *_FLAGS, "-shared", *objects, "-o", folder / "linked"], check=True)
    (folder / "linked").rename(folder / "twins.so")
