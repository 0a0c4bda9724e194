"""Keeps the game's records of beds, job sites and portals in step with edited blocks."""

import collections
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.minecraft import nbt
from pipelines.formats.minecraft.dimensions import SIDE
from pipelines.formats.minecraft.nbt import Splice, Tag
from pipelines.formats.minecraft.outline import COMPOUND, LIST
from pipelines.formats.minecraft.region import MinecraftRegion
from pipelines.formats.regions import region_of
from pipelines.support.errors import FormatError
from pipelines.voxels.boxes import Column

FOLDER = "poi"
"""It lies beside a dimension's folder of regions."""

Renamed = Mapping[int, NDArray[np.bool_]]
"""For each edited section of a chunk, by its y, whether each cell's block has another name now."""


def outdate_points(
    folder: Path, renamed: Mapping[Column, Renamed], damage: list[str]
) -> dict[Path, bytes]:
    """Returns the files that change. Those that cannot be read are added to `damage`."""
    by_region = collections.defaultdict[Column, dict[Column, Renamed]](dict)
    for chunk, cells in renamed.items():
        by_region[region_of(chunk)][chunk] = cells
    files: dict[Path, bytes] = {}
    for region, chunks in by_region.items():
        if (path := folder / MinecraftRegion.name_at(region)).is_file():
            try:
                files |= _outdate_region(MinecraftRegion(path), chunks)
            except FormatError as error:
                damage.append(f"{path}: it is left as it was, since {error}")
    return files


def _outdate_region(region: MinecraftRegion, chunks: Mapping[Column, Renamed]) -> dict[Path, bytes]:
    with region.path.open("rb") as file:
        damaged, changed = region.find_damage(file), {}
        for slot in region.slots(file):
            if slot.place in chunks and slot.place not in damaged:
                data = region.inflate(file, slot)
                if (outdated := _outdate_chunk(data, chunks[slot.place])) != data:
                    changed[slot.place] = region.deflate(file, slot, outdated)
        return region.rebuild(file, changed, damaged) if changed else {}


def _outdate_chunk(data: bytes, renamed: Renamed) -> bytes:
    root = nbt.read_tags(data, ("Data", "Sections", "Valid", "Records", "pos", *map(str, renamed)))
    listed = (root.find("Data", dict) or root).find("Sections", dict)
    edits: list[Splice] = []
    for y, cells in renamed.items():
        if section := listed and listed.find(str(y), dict):
            edits += _outdate_section(section, cells)
    return nbt.apply_edits(data, edits)


def _outdate_section(section: Tag, is_renamed: NDArray[np.bool_]) -> Iterator[Splice]:
    """Yields the splices that make the game search a section for points of interest again.

    Has the game search the section again. It would reuse an old record of any type.
    """
    yield section.with_child("Valid", nbt.byte_tag("Valid", 0))
    records = listed.items if (listed := section.find("Records", list)) else []
    places = (np.asarray(record.field("pos", np.ndarray, ()), int) % SIDE for record in records)
    kept = [r for r, at in zip(records, places, strict=True) if len(at) != 3 or not is_renamed[*at]]
    if len(kept) < len(records):
        items = nbt.list_of(COMPOUND, [record.encoded for record in kept])
        yield section.with_child("Records", nbt.named(LIST, "Records", items))
