"""Replaces a store's arrays and header together.

The new store is written in a hidden folder inside the old one, and renamed to `READY` once it is
whole. Until then the old store stands. From then on the swap can always be finished, and whoever
next opens or writes the store does so.
"""

import contextlib
import time
from pathlib import Path

from pipelines.formats.zarr.layout import BLOCKS, DOCUMENTS, LIGHT, METADATA
from pipelines.support.files import TEMPORARY_SUFFIX, move_into_place, remove_tree
from pipelines.support.locks import with_folder_locked

READY = ".voxjax-ready"
SCRATCH = f".save{TEMPORARY_SUFFIX}"

_PAUSE = 0.02  # seconds between looks at another writer's swap


def swap_in(store: Path) -> None:
    """Moves a ready store into place, and clears the scratch folder. The lock must be held."""
    ready, scratch = store / READY, store / SCRATCH
    if (ready / METADATA).exists():
        (store / METADATA).unlink(missing_ok=True)  # so that no zarr client opens a mixture
        scratch.mkdir(exist_ok=True)
        for name in (BLOCKS, LIGHT, *DOCUMENTS, METADATA):
            if (ready / name).exists():
                if (store / name).exists():
                    (store / name).rename(scratch / name)
                move_into_place(ready / name, store / name)
    if ready.exists():
        ready.rmdir()
    remove_tree(scratch)


def finish_swap(path: Path) -> None:
    """Finishes a swap that was cut short at `path`, or waits for one that is under way."""
    while (path / READY / METADATA).exists():
        with contextlib.suppress(BlockingIOError):
            with_folder_locked(path, lambda: swap_in(path))
            return
        time.sleep(_PAUSE)
