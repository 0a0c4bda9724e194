"""Which of a save's chunks a job rewrites."""

import collections
import datetime
from collections.abc import Iterable

from jaxcore.light.types import FULL_LEVEL
from pipelines.formats.drafts import Selection
from pipelines.formats.source import Source
from pipelines.voxels.boxes import CellBox, Column, columns_around

Date = datetime.datetime | datetime.date | str

_REACH = FULL_LEVEL - 1  # cells


def posix_time(date: Date) -> float:
    """Takes a date for its first moment, and a time without a zone for local."""
    try:
        text = date.isoformat() if isinstance(date, datetime.date) else date
        return datetime.datetime.fromisoformat(text).timestamp()
    except (TypeError, ValueError, OverflowError):
        raise ValueError(
            f"since must be a date such as 2026-03-31 or 2026-03-31T18:00, not {date!r}"
        ) from None


def select(source: Source, box: CellBox | None, since: float | None) -> dict[Column, Selection]:
    """Returns the regions to rewrite, each with its chunks whose light both conditions reach."""
    regions = source.regions()
    selections: dict[Column, Selection] = dict.fromkeys(regions)
    if since is not None:
        reached = by_region(source, with_neighbours(source.changed_since(since)))
        selections = {region: reached[region] for region in regions if region in reached}
    if box is not None:
        selections = {
            region: _within(box.widened(_REACH), source, region, chunks)
            for region, chunks in selections.items()
        }
    return {region: chunks for region, chunks in selections.items() if chunks is None or chunks}


def with_neighbours(chunks: Iterable[Column]) -> set[Column]:
    return {around for chunk in chunks for around in columns_around(chunk)}


def by_region(source: Source, chunks: Iterable[Column]) -> dict[Column, set[Column]]:
    across = source.region_side // source.chunk_side
    grouped = collections.defaultdict[Column, set[Column]](set)
    for x, z in chunks:
        grouped[x // across, z // across].add((x, z))
    return grouped


def _within(box: CellBox, source: Source, region: Column, chunks: Selection) -> Selection:
    whole = source.region_box(region)
    xs, _, zs = box.overlap(whole).in_units_of(source.chunk_side)
    if len(xs) == len(zs) == source.region_side // source.chunk_side:
        return chunks
    return {(x, z) for x in xs for z in zs if chunks is None or (x, z) in chunks}
