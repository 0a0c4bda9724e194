"""`map_world`: one picture of a saved world from above, with a pixel for each block."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from jaxcore import unpack_light
from jaxcore.light.types import FULL_LEVEL, FULL_SKY
from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED
from jaxcore.shading import to_linear, to_pixels
from pipelines.formats.opening import BlockSources, Location, nothing_loaded
from pipelines.pictures.maps import NOTHING, relief
from pipelines.pictures.picture import SUFFIXES, Picture
from pipelines.saves.scans import TILE_SIZE, Corners, Look, Scan, ScannedTile
from pipelines.saves.stages import Light
from pipelines.support.files import check_destination
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import CellBox, box_at, read_box, section_box
from pipelines.voxels.colours import srgb_colours
from pipelines.voxels.contents import Contents
from pipelines.voxels.materials import is_visible

_MOST_PIXELS = 1 << 27  # 400 MB; many programs refuse to open a much larger picture
_NO_TOP = np.iinfo(np.int32).min
_BRIGHTNESS = 0.03 + 0.97 * (np.arange(FULL_LEVEL + 1) / FULL_LEVEL) ** 2  # by level
_MOONLIGHT = np.array([0.1, 0.12, 0.2])

_Patch = tuple[int, int, NDArray[np.uint8]]  # its first row and column, and its pixels


def map_world(
    path: Location,
    out: Location | None = None,
    *,
    night: bool = False,
    scale: int = 1,
    blocks: BlockSources = None,
    box: Corners | None = None,
    skip_damaged: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> tuple[Picture, CellBox]:
    """Draws a saved world of any size from above, in relief and by the light that it has stored.

    North, which is -z, is at the top. A chunk without light is dark, and space without chunks is
    white. A build holds no light, so it is lit for the picture.

    Args:
        path: Anything that `World.open` takes.
        out: A `.png` or `.jpg` file to write.
        night: Dims the sky, so that the light of lamps shows.
        scale: The number of blocks along the side of a pixel, up to 512.
        blocks: Block definitions, as for `World.open`.
        box: Two corners, to draw only the cells between them. A low top takes off roofs.
        skip_damaged: As for `World.open`.
        workers: As for `relight_world`.
        scheduler: As for `relight_world`.
        progress: Is called with the number of tiles done and their total.

    Returns:
        The picture, and the box that it shows. The top left pixel starts at its low x and z.
    """
    if not isinstance(scale, int) or not 1 <= scale <= TILE_SIZE:
        raise ValueError(f"the scale must be a whole number from 1 to {TILE_SIZE}, not {scale!r}")
    if out is not None:
        check_destination(Path(out).expanduser(), SUFFIXES)
    scan = Scan.of(path, blocks, box, skip_damaged, workers, scheduler, progress)
    bounds = scan.sources[0].find_bounds(scan.box)
    if bounds is None:
        raise nothing_loaded(path, scan.box, damage=[])
    pixels = np.full((*_size(bounds, scale), 3), NOTHING, np.uint8)
    draw = functools.partial(_draw, bounds, scale, bool(night))
    with scan.findings(Look(draw, with_light=True, with_halo=True)) as patches:
        for row, column, patch in patches:
            pixels[row : row + patch.shape[0], column : column + patch.shape[1]] = patch
    picture = Picture(pixels)
    if out is not None:
        picture.save(out)
    scan.warn(of_unknown=False)
    return picture, bounds


def _size(bounds: CellBox, scale: int) -> tuple[int, int]:
    """Returns the picture's rows and columns, and refuses too many."""
    width, _, length = bounds.shape

    def fits(scale: int) -> bool:
        return math.ceil(width / scale) * math.ceil(length / scale) <= _MOST_PIXELS

    if not fits(scale):
        least = next(filter(fits, range(scale, TILE_SIZE + 1)), None)
        advice = f"--scale {least} (scale={least}) or more, or " if least else ""
        raise ValueError(
            f"at {width:,} x {length:,} blocks the map would have over {_MOST_PIXELS:,} pixels; "
            f"give {advice}a smaller --box (box=)"
        )
    return math.ceil(length / scale), math.ceil(width / scale)


def _draw(bounds: CellBox, scale: int, night: bool, piece: ScannedTile) -> _Patch:
    contents, around = piece.contents, piece.box.widened(SIDE)  # the relief needs a rim
    heights, ids, light = _tops(contents, _light_of(piece), around)
    has_top = heights != _NO_TOP
    colours = to_linear(srgb_colours(contents.blocks))[ids] * relief(heights, has_top)
    *lamps, sky = (_BRIGHTNESS[level] for level in unpack_light(light))
    from_sky = sky[..., None] * (_MOONLIGHT if night else 1)
    colours = colours * np.maximum(np.stack(lamps, axis=-1), from_sky)

    # A pixel is drawn by the tile that has its first column, from the columns that it has there.
    sums, firsts = np.concatenate([colours, np.ones_like(sky)[..., None]], -1), []
    sums *= has_top[..., None]
    for place, axis in enumerate((0, 2)):
        origin, corner = bounds.low[axis], around.low[axis]
        first = max(math.ceil((piece.box.low[axis] - origin) / scale), 0)
        end = min(piece.box.high[axis], bounds.high[axis])
        starts = np.arange(origin + first * scale, end, scale) - corner
        if not len(starts):
            return 0, 0, np.empty((0, 0, 3), np.uint8)
        sums = np.add.reduceat(sums.take(range(end - corner), place), starts, place)
        firsts.append(first)
    means = sums[..., :3] / np.maximum(sums[..., 3:], 1)
    pixels = np.where(sums[..., 3:] > 0, to_pixels(means), np.array(NOTHING, np.uint8))
    return firsts[1], firsts[0], pixels.swapaxes(0, 1)


def _light_of(piece: ScannedTile) -> Callable[[CellBox], NDArray[np.uint16]]:
    contents = piece.contents
    if contents.stored is not None:
        return contents.stored._read
    fresh = Light("seamless", backend=None, allow_unknown=True).light(contents)

    def read(box: CellBox) -> NDArray[np.uint16]:
        is_outside = contents.store.read(box) == UNLOADED
        return np.where(is_outside, np.uint16(FULL_SKY), read_box(box, fresh.section))

    return read


def _tops(
    contents: Contents, read_light: Callable[[CellBox], NDArray[np.uint16]], box: CellBox
) -> tuple[NDArray[np.int32], NDArray[np.uint16], NDArray[np.uint16]]:
    """Returns `[x, z]`: the y of each column's highest visible block, its id, and its light."""
    shows = np.zeros(UNLOADED + 1, bool)
    shows[1 : len(contents.blocks)] = list(map(is_visible, contents.blocks[1:]))
    heights = np.full(box.shape[::2], _NO_TOP, np.int32)
    ids, light = np.zeros(heights.shape, np.uint16), np.zeros(heights.shape, np.uint16)
    for key in sorted(contents.store.sections_in(box), key=lambda key: -key[1]):
        whole, section = section_box(key), contents.store.section(key)
        square = whole.index_in(box)[::2]
        is_open = heights[square] == _NO_TOP
        if not is_open.any() or (isinstance(section, int) and not shows[section]):
            continue
        is_shown = np.broadcast_to(shows.take(section), SECTION_SHAPE)
        x, z = np.nonzero(is_open & is_shown.any(axis=1))
        if len(x):
            y = SIDE - 1 - is_shown[x, ::-1, z].argmax(axis=1)
            heights[square][x, z] = whole.low[1] + y
            ids[square][x, z] = np.broadcast_to(section, SECTION_SHAPE)[x, y, z]
            light[square][x, z] = _light_on(read_light, whole, x, y, z)
    return heights, ids, light


def _light_on(
    read_light: Callable[[CellBox], NDArray[np.uint16]], section: CellBox, *cells: NDArray[np.intp]
) -> NDArray[np.uint16]:
    """Returns the light above some cells of a section, or their own where that is brighter."""
    x, y, z = cells
    bottom = int(y.min())
    layers = box_at(section.moved((0, bottom, 0)).low, (SIDE, int(y.max()) - bottom + 2, SIDE))
    light = read_light(layers)
    own, above = light[x, y - bottom, z], light[x, y - bottom + 1, z]
    channels = (np.uint16(FULL_LEVEL << shift) for shift in range(0, 16, 4))
    return np.bitwise_or.reduce([np.maximum(own & bits, above & bits) for bits in channels])
