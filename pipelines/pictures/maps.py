"""Flat pictures with the world's coordinates on their axes: maps from above, and light slices."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import Opacity, unpack_light
from jaxcore.sections import UNLOADED
from jaxcore.shading import to_linear, to_pixels
from pipelines.device.inputs import host_vectors
from pipelines.pictures.lit import fresh_light, has_light, own_light
from pipelines.pictures.picture import Picture
from pipelines.pictures.subject import check_world, look_through
from pipelines.pictures.surveys import as_survey, cells_to_draw
from pipelines.rays.surface import Survey
from pipelines.scenes.frame import Frame
from pipelines.scenes.scene import Scene, frame_of
from pipelines.voxels.boxes import CellBox, as_corners, read_box
from pipelines.voxels.colours import srgb_colours
from pipelines.world.world import World, view_of

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.transforms import Affine2D

Corners = tuple[ArrayLike, ArrayLike]
Extent = tuple[float, float, float, float]  # left, right, bottom and top

_CHANNELS = ("red", "green", "blue", "sky")
_MOST_MAPPED = 1024  # columns along a side; a wider map leaves some out
_MOST_SLICED = 1 << 24  # cells
_UNSEEN_BRIGHTNESS = 0.12
_SOLID, NOTHING = (112, 112, 118), (255, 255, 255)
_SKY = np.array([0.55, 0.68, 0.9])
_SHORT_LABEL = 9999
_INCHES, _LEAST_INCHES, _DOTS_PER_INCH = 7.0, 3.0, 110
_SIDES = range(64, 4097)  # pixels
_FLAG_SWATCHES, _NO_FLAG_SWATCH = {"yes": "#68a044", "no": "#283c1a"}, {"not surveyed": "#8c8c8c"}
_DOT_COLOURS = ("#ff2a2a", "#ffd21e", "#28c8ff", "#ff50ff")


class _Legend(NamedTuple):
    """What a map's colours and dots stand for."""

    swatches: Mapping[str, str]
    dots: Mapping[str, np.ndarray]  # [dot, 2], along the two axes shown


def top_down(
    world: World | Scene,
    survey: Survey | ArrayLike | None = None,
    *,
    box: Corners | None = None,
    label: str = "",
    marks: Mapping[str, ArrayLike] | None = None,
    size: tuple[int, int] | None = None,
) -> Picture:
    """Draws a map with north, which is -z, at the top.

    Args:
        world: Its highest blocks are drawn, shaded by their slope. A scene's axes, `box` and
            `marks` are in its own coordinates.
        survey: One value for each cell. Numbers get a scale, and what is false is darkened. Around
            flags, what was not surveyed is grey. A scene takes `[row, column]`, for its pixels.
        box: `(low, high)`, to draw only these cells. A low top takes off roofs.
        label: Says what the survey's values are.
        marks: `[..., 3]` points or cells to draw as dots, by their name in the legend.
        size: The picture's width and height in pixels. By default it suits a notebook.

    Returns:
        The picture.
    """
    if not isinstance(marks, Mapping | None):
        raise TypeError('marks must be points by their names, such as {"eyes": points}')
    dots = {name: _as_dots(name, points, world) for name, points in (marks or {}).items()}
    frame = frame_of(world) if isinstance(world, Scene) else None
    survey = None if survey is None else as_survey(world, survey)
    if isinstance(world, Scene):
        box, world = cells_to_draw(world, box), world.world
    within = part_of(world, box)
    size = None if size is None else _checked_size(size)
    step = math.ceil(max(within.shape[::2]) / max((_MOST_MAPPED, *(size or ()))))
    tops = look_through(world, within, step)
    colours = to_linear(srgb_colours(world.blocks))[tops.block] * relief(
        np.divide(tops.point[..., 1], step), np.asarray(tops.hit)
    )
    values, swatches = None, {}
    if survey is not None:
        values = _sampled(survey, within, step)
        if survey.value.dtype == bool:  # flags shade the map itself, and need no scale
            colours[values == 0] *= _UNSEEN_BRIGHTNESS
            colours[np.isnan(values)] = colours[np.isnan(values)].mean(axis=-1, keepdims=True)
            swatches = _FLAG_SWATCHES | (
                _NO_FLAG_SWATCH if np.isnan(values[tops.hit]).any() else {}
            )
            values = None
    pixels = np.where(tops.hit[..., None], to_pixels(colours), np.array(NOTHING, np.uint8))
    return _plot(within, (0, 2), pixels, values, label, size, _Legend(swatches, dots), frame)


def light_slice(
    world: World,
    *,
    x: int | None = None,
    y: int | None = None,
    z: int | None = None,
    channel: str | None = None,
    box: Corners | None = None,
) -> Picture:
    """Draws `World.light` in one layer of cells, with solid blocks grey and unloaded cells white.

    A world that has no light at all is lit for the picture.

    Args:
        world: It is not changed.
        x: The layer, across x. Give one of `x`, `y` and `z`.
        y: The layer, across y.
        z: The layer, across z.
        channel: `"red"`, `"green"`, `"blue"` or `"sky"`, for its levels on a scale. The default is
            all four in their colours.
        box: `(low, high)`, to draw only these cells.

    Returns:
        The picture.
    """
    if channel not in (None, *_CHANNELS):
        raise ValueError(f"channel must be one of {', '.join(_CHANNELS)}, not {channel!r}")
    axis, layer = _layer(part_of(world, box), (x, y, z))
    lit = own_light(world) if has_light(world) else fresh_light(world)
    with view_of(world).lock:
        ids, light = (read_box(layer, source).squeeze(axis) for source in (lit.ids, lit.light))
    levels = np.stack(unpack_light(light), axis=-1)
    walls = [block.opacity == Opacity.SOLID and not any(block.light) for block in world.blocks]
    is_solid = np.isin(ids, np.flatnonzero(walls))

    shares = levels / np.float32(15)
    pixels = (255 * (1 - (1 - shares[..., :3]) * (1 - shares[..., 3:] * _SKY))).astype(np.uint8)
    pixels[is_solid], pixels[ids == UNLOADED] = _SOLID, NOTHING
    shown = (2, 1) if axis == 0 else (0, 2 if axis == 1 else 1)
    pixels, levels, is_open = (
        part.swapaxes(0, 1) if axis == 0 else part
        for part in (pixels, levels, ~is_solid & (ids != UNLOADED))
    )
    if channel is None:
        return _plot(layer, shown, pixels)
    values = np.where(is_open, levels[..., _CHANNELS.index(channel)], np.nan)
    return _plot(layer, shown, pixels, values, f"{channel} light", vmin=0, vmax=15)


def part_of(world: World, box: Corners | None) -> CellBox:
    check_world(world)
    part = as_corners(box).overlap(world.bounds)
    if part.is_empty:
        raise ValueError(f"nothing is there to draw: the world's bounds are {tuple(world.bounds)}")
    return part


def _checked_size(size: tuple[int, int]) -> tuple[int, int]:
    if np.shape(size) != (2,) or not all(side in _SIDES for side in size):
        span = f"from {_SIDES[0]} to {_SIDES[-1]:,}"
        raise ValueError(f"size must be a width and a height, each {span} pixels, not {size!r}")
    return int(size[0]), int(size[1])


def _as_dots(name: str, given: ArrayLike, subject: World | Scene) -> np.ndarray:
    """Returns the level coordinates of some points. A cell's dot lies in its middle."""
    points = host_vectors(given, f"marks[{name!r}]").reshape(-1, 3)
    if isinstance(subject, Scene):
        return points[:, frame_of(subject).level_axes]
    return points[:, ::2] + 0.5 * (points.dtype.kind != "f")


def _layer(box: CellBox, places: tuple[int | None, ...]) -> tuple[int, CellBox]:
    given = [(axis, place) for axis, place in enumerate(places) if place is not None]
    if len(given) != 1:
        raise ValueError("give exactly one of x, y and z")
    (axis, place), (low, high) = given[0], map(list, box)
    if (
        np.ndim(place)
        or np.asarray(place).dtype.kind not in "iu"
        or not low[axis] <= place < high[axis]
    ):
        span = f"from {low[axis]} to {high[axis] - 1}"
        raise ValueError(f"{'xyz'[axis]} must be a whole number {span}, not {place!r}")
    low[axis], high[axis] = int(place), int(place) + 1
    layer = CellBox(tuple(low), tuple(high))
    if math.prod(layer.shape) > _MOST_SLICED:
        raise ValueError(f"a slice may have {_MOST_SLICED:,} cells, not {layer.shape}; give a box")
    return axis, layer


def relief(heights: np.ndarray, is_known: NDArray[np.bool_]) -> np.ndarray:
    """Lights slopes from the top left, as maps do."""
    known = np.pad(np.where(is_known, heights, np.nan), ((1, 0), (1, 0)), "edge")
    rises = (np.nan_to_num(known[1:, 1:] - behind) for behind in (known[:-1, 1:], known[1:, :-1]))
    return (1 + 0.6 * np.tanh(sum(rises) / 3))[..., None]


def _sampled(survey: Survey, box: CellBox, step: int) -> NDArray[np.float32]:
    if np.ndim(survey.value) != 1:
        raise ValueError(f"a map needs one value for each cell, not {np.shape(survey.value)}")
    places = survey.cell - np.array(box.low)
    kept = np.all((places >= 0) & (places < box.shape), axis=1)
    places = places[kept] // (step, 1, step)
    values = np.full([-(-side // step) for side in box.shape[::2]], np.nan, np.float32)
    if len(places):
        found, (x, _, z) = Survey(places, survey.value[kept]).map(), places.min(axis=0)
        values[x : x + found.shape[0], z : z + found.shape[1]] = found
    return values


def _plot(
    box: CellBox,
    shown: tuple[int, int],
    pixels: NDArray[np.uint8],
    values: np.ndarray | None = None,
    label: str = "",
    size: tuple[int, int] | None = None,
    legend: _Legend | None = None,
    frame: Frame | None = None,
    **scale: Any,
) -> Picture:
    """Takes arrays that are indexed by the two axes shown. Values cover the pixels, but for NaN."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    across, up = shown
    height = np.clip(0.8 * _INCHES * box.shape[up] / box.shape[across], 1.5, 0.8 * _INCHES) + 0.5
    # Half a pixel more survives the rounding down. A small picture gets small letters.
    dots = min(_DOTS_PER_INCH, max(min(size) / _LEAST_INCHES, 20)) if size else _DOTS_PER_INCH
    inches = ((size[0] + 0.5) / dots, (size[1] + 0.5) / dots) if size else (_INCHES, height)
    figure = Figure(inches, dots, layout="compressed")
    panel = figure.add_subplot(xlabel="xyz"[across], ylabel="xyz"[up])
    extent: Extent = box.low[across], box.high[across], box.low[up], box.high[up]
    placed: Any = {"origin": "lower", "extent": extent}
    if frame:
        placed["transform"] = _in_scene(frame) + panel.transData
    panel.imshow(pixels.swapaxes(0, 1), **placed)
    if values is not None:
        bar = figure.colorbar(panel.imshow(values.T, cmap="inferno", **placed, **scale))
        bar.set_label(label, parse_math=False)
    else:
        panel.set_title(label, parse_math=False)
    if frame:
        extent = _lay_out_axes(panel, frame, extent)
    if legend and any(legend):
        _draw_legend(panel, legend)
    panel.locator_params(
        integer=not frame, nbins=4 if max(map(abs, extent)) > _SHORT_LABEL else "auto"
    )
    panel.yaxis.set_inverted(frame.up[1] == 1 if frame else up == 2)
    panel.ticklabel_format(style="plain", useOffset=False)
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return Picture(np.array(canvas.buffer_rgba())[..., :3].copy())


def _in_scene(frame: Frame) -> Affine2D:
    """Returns what takes a world's x and z to a scene's two level coordinates."""
    from matplotlib.transforms import Affine2D

    return Affine2D(frame.level_matrix)


def _lay_out_axes(panel: Axes, frame: Frame, extent: Extent) -> Extent:
    """Gives a map a scene's coordinates and unit, and returns its extent in those."""
    corners = _in_scene(frame).transform(list(itertools.product(extent[:2], extent[2:])))
    (left, bottom), (right, top) = corners.min(axis=0), corners.max(axis=0)
    across, up = (
        "xyz"[axis] + (f" ({frame.unit})" if frame.unit else "") for axis in frame.level_axes
    )
    panel.set(xlim=(left, right), ylim=(bottom, top))
    panel.set_xlabel(across, parse_math=False)
    panel.set_ylabel(up, parse_math=False)
    return left, right, bottom, top


def _draw_legend(panel: Axes, legend: _Legend) -> None:
    """Draws the dots, and beside the map what they and its colours stand for."""
    from matplotlib.patches import Patch

    panel.set_autoscale_on(False)
    handles: list[Artist] = [Patch(color=colour) for colour in legend.swatches.values()]
    for dots, colour in zip(legend.dots.values(), itertools.cycle(_DOT_COLOURS)):
        area = float(np.clip(20_000 / max(len(dots), 1), 2, 40))  # so that many hide no map
        edge = 0.6 * (area > 10)
        handles.append(
            panel.scatter(dots[:, 0], dots[:, 1], area, colour, edgecolors="k", linewidths=edge)
        )
    names = list(map(str, [*legend.swatches, *legend.dots]))
    box = panel.legend(handles, [""] * len(names), loc="upper left", bbox_to_anchor=(1, 1))
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
