"""Writes a store, a part of a world at a time."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from jaxcore import Sky
from jaxcore.sections import SIDE, UNLOADED
from pipelines.formats.opening import UNFINISHED, is_named_as_a_file
from pipelines.formats.zarr import documents, layout
from pipelines.formats.zarr.header import Header, encode_header, read_header
from pipelines.formats.zarr.layout import (
    BLOCKS,
    DOCUMENTS,
    LIGHT,
    METADATA,
    PAYLOADS,
    SHARD_SHAPE,
    UNREAD,
)
from pipelines.formats.zarr.swap import READY, SCRATCH, finish_swap, swap_in
from pipelines.support.files import (
    TEMPORARY_SUFFIX,
    check_parent,
    creating,
    move_into_place,
    sync_folder,
)
from pipelines.support.interrupts import run_whole
from pipelines.support.locks import with_folder_locked
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import CellBox, Column, Key, Section, read_box
from pipelines.voxels.contents import Contents, LightRecord, MergedTable


class StoreWriter:
    """Gathers the parts of a world into a new store.

    Where the arrays start is known only at the end, so shards wait for it under other names.
    """

    def __init__(self, folder: Path, shown_as: Path) -> None:
        self._folder, self._shown_as = folder, shown_as
        self.light_record: LightRecord | None = None
        self.calculation: str | None = None  # in place of the parts' own default
        self._table = MergedTable()
        self._roof: dict[Column, str] = {}
        self._header: Header | None = None
        self._documents: dict[str, set[Key]] = {name: set() for name in DOCUMENTS}

    @property
    def is_empty(self) -> bool:
        return self._header is None

    def add(
        self,
        contents: Contents,
        light: Callable[[Key], Section] | None = None,
        progress: Progress = silent,
    ) -> None:
        """Adds a part that shares no shard with another. By default its light is the stored one."""
        bounds = contents.store.bounds
        if bounds is None:
            return
        new_ids = np.full(UNLOADED + 1, UNLOADED, np.uint16)
        new_ids[: len(contents.blocks)] = self._table.add(contents.blocks)
        in_shards = contents.store.index.keys * SIDE // np.array(SHARD_SHAPE)
        shards = list(map(tuple, np.unique(in_shards, axis=0).tolist()))
        for done, shard in enumerate(shards, 1):
            box = layout.shard_box(shard)
            ids = read_box(box, lambda key: _renumbered(contents.store.section(key), new_ids))
            self._write(_waiting(BLOCKS, shard), layout.encode_shard(BLOCKS, ids))
            cells = _light_in(box, contents, light)
            cells *= ids != UNLOADED
            self._write(_waiting(LIGHT, shard), layout.encode_shard(LIGHT, cells))
            self._add_documents(contents, shard)
            progress(done, len(shards))

        header = self._header or Header(
            bounds,
            self._table.blocks,
            {},
            contents.rules,
            contents.calculation,
            [],
            build=contents.build,
        )
        header.unknown.update({int(new_ids[old]): name for old, name in contents.unknown.items()})
        header.shards.extend(shards)
        roofed = contents.roof.keys() & contents.store.columns.keys()
        self._roof |= {chunk: documents.encode_heights(contents.roof[chunk]) for chunk in roofed}
        if contents.rules.sky != Sky.NONE:  # only some parts of Minecraft's End may have sky
            header = header._replace(rules=contents.rules)
        states_read = max([header.states_read, *(new_ids[: contents.states_read] + 1).tolist()])
        self._header = header._replace(bounds=header.bounds.hull(bounds), states_read=states_read)

    def finish(self) -> None:
        header = self._header
        if header is None:
            raise ValueError("a world needs at least one loaded cell")
        header.shards.sort()
        header = header._replace(
            calculation=self.calculation or header.calculation, roof=self._roof
        )
        in_shards = [
            index + 1
            for index in header.index_of(
                layout.shard_of(tuple(end - 1 for end in header.bounds.high))
            )
        ]
        for array in (BLOCKS, LIGHT, *DOCUMENTS):
            (self._folder / array).mkdir()
            for shard in self._documents.get(array, header.shards):
                path = self._folder / layout.shard_path(array, header.index_of(shard))
                path.parent.mkdir(parents=True, exist_ok=True)
                (self._folder / _waiting(array, shard)).rename(path)
            if array in DOCUMENTS:
                metadata = documents.array_metadata(in_shards)
            else:
                metadata = layout.array_metadata(array, header.array_box.shape)
            self._write(f"{array}/{METADATA}", json.dumps(metadata).encode())
        self._write(
            METADATA,
            encode_header(header._replace(light=self.light_record, documents=self._documents)),
        )
        for folder in self._folder.glob("**/"):
            sync_folder(folder)

    def _add_documents(self, contents: Contents, shard: Key) -> None:
        box, found = layout.shard_box(shard), {}
        if payloads := contents.payloads.within(box):
            found[PAYLOADS] = documents.encode_payloads(payloads)
        keys = [key for key in contents.store.sections_in(box) if key in contents.unread.sections]
        if keys:
            found[UNREAD] = documents.encode_unread({key: contents.unread.of(key) for key in keys})
        for array, data in found.items():
            self._write(_waiting(array, shard), data)
            self._documents[array].add(shard)

    def _write(self, name: str, data: bytes) -> None:
        with creating(self._folder / name, self._shown_as) as file:
            file.write(data)


def write_store(path: Path, fill: Callable[[StoreWriter], None]) -> None:
    """Writes a store through `fill`. It takes the place of `path` only if that succeeds."""
    check_parent(path)
    layout.readable_path(path)
    finish_swap(path)
    _check_replaceable(path)
    if is_named_as_a_file(path):
        raise ValueError(
            f"{path}: `save` writes a store, which is a folder, and this is the name of a game's "
            "file; `export` writes a .schem, a .prefab.json or a .vox"
        )
    is_new = not path.exists()
    try:
        path.mkdir(exist_ok=True)
        with_folder_locked(path, lambda: _write_locked(path, fill))
    finally:
        if is_new and path.exists() and not any(path.iterdir()):
            path.rmdir()


def _write_locked(path: Path, fill: Callable[[StoreWriter], None]) -> None:
    new = path / SCRATCH / "new"
    try:
        swap_in(path)  # which also clears what a killed run left
        new.mkdir(parents=True)
        writer = StoreWriter(new, path)
        fill(writer)
        writer.finish()
        move_into_place(new, path / READY)
    finally:
        run_whole(lambda: swap_in(path))


def _check_replaceable(path: Path) -> None:
    if (path / UNFINISHED).exists():
        raise FileExistsError(f"{path}: it is a copy that `relight` has not finished")
    if layout.is_store(path):
        read_header(path)
        for folder in (path / name for name in DOCUMENTS):
            if folder.exists() and not layout.is_store(folder):
                raise FileExistsError(f"{folder}: a store needs this name for itself; move it away")
    elif path.exists() and not _is_empty_folder(path):
        raise FileExistsError(f"{path}: it exists, and is neither a store nor an empty folder")


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and all(entry.name.endswith(TEMPORARY_SUFFIX) for entry in path.iterdir())


def _waiting(array: str, shard: Key) -> str:
    return ".".join(map(str, (array, *shard)))


def _renumbered(section: Section, new_ids: NDArray[np.uint16]) -> Section:
    return new_ids.item(section) if isinstance(section, int) else new_ids.take(section, mode="wrap")


def _light_in(
    box: CellBox, contents: Contents, light: Callable[[Key], Section] | None
) -> NDArray[np.uint16]:
    if light is not None:
        return read_box(box, light)
    return contents.stored._read(box) if contents.stored else np.zeros(box.shape, np.uint16)
