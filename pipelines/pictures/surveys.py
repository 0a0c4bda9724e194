"""Brings scenes and their surveys into a world's terms, and drapes a survey over a picture."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipelines.pictures.camera import Camera, View
from pipelines.pictures.picture import Picture
from pipelines.rays.surface import Survey, checked_survey
from pipelines.scenes.frame import as_points
from pipelines.scenes.materials import is_foliage
from pipelines.scenes.scene import Scene, field_of
from pipelines.voxels.boxes import CellBox, as_corners
from pipelines.voxels.materials import is_visible
from pipelines.world.world import World

if TYPE_CHECKING:
    from matplotlib.cm import ScalarMappable

_INCHES_HIGH, _FEWEST_DOTS = 5, 20


def as_survey(subject: World | Scene, given: Survey | ArrayLike) -> Survey:
    """Checks a world's survey, or makes one of the values for a scene's pixels."""
    if isinstance(given, Survey) or not isinstance(subject, Scene):
        return checked_survey(given)  # type: ignore[arg-type]
    field, values = field_of(subject), np.asarray(given)
    if values.shape != field.heights.shape:
        wanted = f"its pixels' shape {field.heights.shape}"
        raise ValueError(f"a survey of this scene must have {wanted}, not {values.shape}")
    cells = subject.world.surface()
    sampled = field.sample(values, cells[:, 0] + 0.5, cells[:, 2] + 0.5)
    exists = ~np.isnan(sampled)
    return Survey(cells[exists], sampled[exists].astype(values.dtype))


def cells_to_draw(scene: Scene, box: tuple[ArrayLike, ArrayLike] | None) -> CellBox:
    """Returns the cells in a box of a scene, or by default those under its highest blocks."""
    if box is not None:
        corners = scene.to_world(list(itertools.product(*as_points(np.asarray(box), "box").T)))
        return as_corners((np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0))))
    tops, (low, high) = scene.world.surface(), scene.world.bounds
    if len(tops) == 0:
        return scene.world.bounds
    (left, _, north), (right, _, south) = tops.min(axis=0).tolist(), tops.max(axis=0).tolist()
    return CellBox((left, low[1], north), (right + 1, high[1], south + 1))


def view_in_world(scene: Scene, view: View) -> View:
    eye, target = (
        None if point is None else scene.to_world(point)
        for point in (view.get("eye"), view.get("target"))
    )
    return view | {"eye": eye, "target": target}


def draped(
    pixels: NDArray[np.uint8], world: World, camera: Camera, survey: Survey, label: str
) -> Picture:
    """Colours the upward faces by their columns' values. Foliage keeps its own colour."""
    from matplotlib import colormaps, colors
    from matplotlib.cm import ScalarMappable

    if np.ndim(survey.value) != 1 or not np.isfinite(survey.value).any():
        shape = np.shape(survey.value)
        raise ValueError(f"a picture needs one finite value for each cell, not {shape}")
    hits = world.raycast(camera.eye, camera.directions(), stops=is_visible, through_unloaded=True)
    by_column = np.pad(survey.map(), 1, constant_values=np.nan)
    places = np.asarray(hits.cell)[..., ::2] - survey.cell[:, ::2].min(axis=0) + 1
    values = by_column[*np.moveaxis(places.clip(0, np.subtract(by_column.shape, 1)), -1, 0)]
    is_leaf = np.array(list(map(is_foliage, world.blocks)))[hits.block]
    is_shown = np.asarray(hits.hit & (hits.normal[..., 1] > 0)) & np.isfinite(values) & ~is_leaf
    least, most = float(np.nanmin(by_column)), float(np.nanmax(by_column))
    scale = ScalarMappable(colors.Normalize(least, most), colormaps["inferno"])
    painted = np.where(is_shown[..., None], scale.to_rgba(values, bytes=True)[..., :3], pixels)
    return _with_scale(painted, scale, label)


def _with_scale(pixels: NDArray[np.uint8], scale: ScalarMappable, label: str) -> Picture:
    """Draws a colour bar over the lower left corner, which a scene seldom fills."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    rows, columns, _ = pixels.shape
    dots = max(rows / _INCHES_HIGH, _FEWEST_DOTS)  # so that the text grows with the picture
    figure = Figure(((columns + 0.5) / dots, (rows + 0.5) / dots), dots)
    figure.figimage(pixels, zorder=-2)
    figure.add_artist(Rectangle((0, 0), 0.34, 0.16, color="white", alpha=0.75, zorder=-1))
    bar = figure.colorbar(scale, figure.add_axes((0.02, 0.11, 0.3, 0.03)), orientation="horizontal")
    bar.set_label(label, parse_math=False)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Picture(np.array(canvas.buffer_rgba())[..., :3].copy())
