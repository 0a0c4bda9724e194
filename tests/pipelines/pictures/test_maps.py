"""Maps, slices and the 3D view."""

import itertools
import sys

import numpy as np
import pytest
from matplotlib import colormaps

from pipelines import Block, Opacity, Survey, World, draw
from pipelines.voxels.colours import srgb_colours
from tests.pipelines.pictures.tints import BLUE, GREEN, NONE, RED, tints

LOW = np.array([-100, 5, 300])
PAINTS = [Block("paint", colour=colour) for colour in [(220, 0, 0), (0, 220, 0), (0, 0, 220)]]


@pytest.fixture
def quarters():
    """A floor that is red to the north-west, green to the north-east and blue to the south."""
    ids = np.zeros((8, 4, 8), np.uint16)
    ids[:4, 0, :4], ids[4:, 0, :4], ids[:, 0, 4:] = 1, 2, 3
    return World.from_array(ids, ["air", *PAINTS], LOW)


def middle_of(picture, tint):
    return np.argwhere(tints(picture) == tint).mean(axis=0)


def share_of(picture, colour):
    return np.all(picture.pixels == colour[:3], axis=-1).mean()


def test_a_map_has_north_at_the_top_and_east_to_the_right(quarters):
    red, green, blue = (middle_of(draw.top_down(quarters), tint) for tint in (RED, GREEN, BLUE))
    assert red[0] == pytest.approx(green[0], abs=1) and red[1] < blue[1] < green[1]
    assert blue[0] - red[0] == pytest.approx(green[1] - red[1], abs=2)


def test_a_low_box_takes_the_roof_off(quarters):
    quarters.fill((-100, 8, 300), (-92, 9, 308), "stone")
    assert set(np.unique(tints(draw.top_down(quarters)))) == {NONE}
    assert len(np.unique(tints(draw.top_down(quarters, box=(LOW, (-92, 8, 308)))))) == 4


def test_a_survey_lies_on_its_own_cells(quarters):
    cells = LOW + [(x, 0, z) for x in range(4, 8) for z in range(4)]
    lit = draw.top_down(quarters, Survey([*cells, LOW], [True] * 16 + [False])).pixels
    brightest = [lit[tints(lit) == tint].max(initial=0) for tint in (RED, GREEN, BLUE)]
    assert brightest[1] > 2 * brightest[0] > brightest[2] == 0

    valued = draw.top_down(quarters, Survey(cells, cells[:, 0] / 2), label=r"$\broken")
    assert np.mean(tints(valued) == GREEN) == 0
    lowest, highest = (
        share_of(valued, colormaps["inferno"](end, bytes=True)) for end in (0.0, 1.0)
    )
    assert lowest == pytest.approx(highest, rel=0.1) and lowest > 0.02


@pytest.mark.parametrize(("axis", "lamp"), [("x", (4, 7, 1)), ("y", (1, 4, 1)), ("z", (1, 7, 4))])
def test_a_slice_shows_light_where_it_is(axis, lamp):
    ids = np.ones((9, 9, 9), np.uint16)
    ids[lamp], ids[4, 4, 4] = 2, 3
    lamps = [Block("lamp", Opacity.TRANSPARENT, light) for light in [(15, 0, 0), (0, 9, 0)]]
    world = World.from_array(ids, ["air", "stone", *lamps])
    picture = draw.light_slice(world, **{axis: 4})
    side = np.sqrt(np.count_nonzero(tints(picture) == GREEN))
    offset = (middle_of(picture, RED) - middle_of(picture, GREEN)) / side
    assert offset == pytest.approx((-3, -3), abs=0.1)  # up and to the left
    assert not world.light(*world.bounds).any()

    levels = draw.light_slice(world, **{axis: 4}, channel="green")
    assert share_of(levels, colormaps["inferno"](9 / 15, bytes=True)) > 0.004


def test_the_3d_view_has_each_block_in_its_place_and_colour(quarters):
    (voxels,) = draw.interactive(quarters).objects
    colours = np.array([0, *voxels.color_map])[voxels.voxels]
    assert colours.shape == (8, 4, 8) and not colours[:, 1:].any()
    assert colours[[0, 0, 7], 0, [0, 7, 0]].tolist() == [0xDC0000, 0x00DC00, 0x0000DC]
    assert np.dot(voxels.model_matrix, (-0.5, -0.5, -0.5, 1))[:3].tolist() == LOW.tolist()


def test_the_3d_view_gives_rare_colours_the_nearest_of_255():
    wanted = np.array(list(itertools.product(range(0, 256, 8), range(0, 256, 16), [7])))
    blocks = [Block("paint", colour=tuple(colour)) for colour in wanted]
    ids = np.stack([np.arange(1, 513), np.arange(512) | 1], axis=1)[..., None]
    (voxels,) = draw.interactive(World.from_array(ids, ["air", *blocks])).objects
    shown = (
        np.array(voxels.color_map)[voxels.voxels[0, 0] - 1, None] >> np.array([[16, 8, 0]]) & 255
    )
    assert len(voxels.color_map) == 255 and abs(shown - wanted).max() <= 16


def test_the_3d_view_names_its_extra(quarters, monkeypatch):
    monkeypatch.setitem(sys.modules, "k3d", None)
    with pytest.raises(ModuleNotFoundError, match=r"voxjax\[k3d\]"):
        draw.interactive(quarters)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: draw.light_slice(w), "exactly one of x, y and z"),
        (lambda w: draw.light_slice(w, y=0), "y must be a whole number from 5 to 8"),
        (lambda w: draw.light_slice(w, y=5, channel="sun"), "channel must be one of"),
        (lambda w: draw.top_down(w, box=((0, 0, 0), (1, 1, 1))), "the world's bounds are"),
        (lambda w: draw.top_down(w, Survey(LOW[None], np.ones((2, 1)))), "one value for each"),
        (lambda w: draw.top_down(w, Survey([(1, 2, 3)], [1, 2])), r"\[..., cell\] values"),
    ],
)
def test_bad_arguments_are_named(quarters, call, message):
    with pytest.raises(ValueError, match=message):
        call(quarters)


@pytest.mark.parametrize("size", [(64, 64), (333, 217), (1600, 900)])
def test_a_map_takes_a_size(quarters, size):
    assert draw.top_down(quarters, size=size).pixels.shape == (size[1], size[0], 3)


@pytest.mark.parametrize("size", [500, (0, 100), (100.5, 100), (10_000, 100)])
def test_a_size_that_a_map_cannot_have(quarters, size):
    with pytest.raises(ValueError, match="a width and a height"):
        draw.top_down(quarters, size=size)


@pytest.mark.parametrize(
    "names",
    [
        "stone coal_ore iron_ore copper_ore gold_ore redstone_ore lapis_ore diamond_ore",
        "oak_log birch_log spruce_log jungle_log acacia_log dark_oak_log cherry_log mangrove_log",
        "oak_planks birch_planks spruce_planks jungle_planks acacia_planks dark_oak_planks",
        "lime_wool green_wool cyan_wool blue_wool light_blue_wool purple_wool magenta_wool",
        "Rock_Stone Ore_Iron_Stone Ore_Gold_Stone Ore_Cobalt_Stone Wood_Oak_Trunk Wood_Birch_Trunk",
    ],
)
def test_blocks_of_a_family_can_be_told_apart(names):
    colours = srgb_colours([Block(name) for name in names.split()]).astype(float)
    distances = np.linalg.norm(colours[:, None] - colours, axis=-1)
    assert distances[~np.eye(len(colours), dtype=bool)].min() > 25


def test_marks_are_drawn_where_they_are_and_their_names_stay_text():
    world = World.from_array(np.ones((40, 1, 40), int), ["air", "stone"])

    def middle_of_red(cell):
        picture = draw.top_down(world, marks={"_$\\frac$": [cell]}, size=(500, 300))
        red, green, _ = picture.pixels[:, :340].astype(int).T  # left of the legend
        return np.argwhere(red > green + 150).mean(axis=0)

    west, east, south = map(middle_of_red, [(5, 0, 5), (30, 0, 5), (5, 0, 30)])
    assert east[0] - west[0] == pytest.approx(south[1] - west[1], abs=1) and east[0] > west[0] + 100
