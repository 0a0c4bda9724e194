"""Pictures in perspective, against pinhole geometry that is worked out here."""

import base64
import colorsys
import html.parser
import io
import math
import warnings

import numpy as np
import pytest
from PIL import Image

from pipelines import (
    AOECircle,
    AOECylinder,
    Block,
    Bodies,
    Horizontal,
    Lidar,
    Opacity,
    Raycast,
    Stab,
    UnknownBlocksWarning,
    World,
    draw,
    generate_world,
)
from pipelines.pictures.camera import looking
from pipelines.pictures.render import render
from pipelines.voxels.colours import srgb_colours
from tests.pipelines.pictures.tints import BLUE, GREEN, RED, tints

# From 10 above the floor, a block is 5 pixels wide. x runs right and z runs down.
FROM_ABOVE = {
    "eye": (10, 11, 10),
    "target": (10, 0, 10),
    "size": (100, 100),
    "field_of_view": math.pi / 2,
}
BLOCKS = [
    "air",
    Block("floor", colour=(120, 120, 120)),
    Block("brick", colour=(200, 20, 20)),
    Block("glass", Opacity.TRANSPARENT, colour=(200, 200, 200)),
    Block("lamp", Opacity.TRANSPARENT, (0, 15, 0)),
]


@pytest.fixture
def yard():
    ids = np.zeros((20, 8, 20), np.uint16)
    ids[:, 0] = 1
    return World.from_array(ids, BLOCKS)


def places_of(picture, tint):
    return np.argwhere(tints(picture) == tint)


def test_a_block_is_where_a_pinhole_puts_it(yard):
    yard.set_blocks((14, 0, 3), 2)
    red = places_of(draw.scene(yard, **FROM_ABOVE), RED)
    assert red.tolist() == [[row, column] for row in range(15, 20) for column in range(70, 75)]


def test_glass_shows_what_is_behind_it(yard):
    yard.set_blocks([(10, 0, 10), (10, 1, 10)], [2, 3])
    (red, green, _), floor = draw.scene(yard, **FROM_ABOVE).pixels[[52, 20], 52].astype(int)
    assert red > green + 30 > 60 and abs(floor[0] - floor[1]) < 15


def test_a_picture_has_fresh_light_and_changes_none(yard):
    yard.relight()
    yard.set_blocks((10, 1, 10), 4)
    before = yard.light(*yard.bounds)
    night = draw.scene(yard, daylight=0, **FROM_ABOVE).pixels[52, :, 1]
    assert night[60] > night[75] > night[99]
    np.testing.assert_array_equal(yard.light(*yard.bounds), before)


def test_depth_and_normals(yard):
    yard.fill((12, 1, 9), (14, 5, 11), 2)
    yard.fill((0, 0, 0), (2, 1, 20), 0)
    across = [5, 30, 62, 75]  # the void, the floor, the tower's side and its top
    assert draw.normals(yard, **FROM_ABOVE).pixels[50, across].tolist() == [
        [0, 0, 0],
        [128, 255, 128],
        [0, 128, 128],
        [128, 255, 128],
    ]
    side = 255 - 215 * (2 / 0.25 - 6) / (10 - 6)
    greys = draw.depth(yard, **FROM_ABOVE).pixels[50, across, 0]
    np.testing.assert_allclose(greys, [0, 40, side, 255], atol=1.01)


@pytest.mark.parametrize("turn", [0, 2, 4])
def test_the_default_view_is_filled_by_a_whole_build(turn):
    tower = World.from_array(np.ones((3, 40, 9), np.uint16), ["air", "stone"], (10**7, -30, 5))
    rows, columns = np.nonzero(draw.depth(tower, turn=turn, size=(100, 100)).pixels[..., 0])
    assert (rows.min(), rows.max()) == pytest.approx((4, 95), abs=1)
    assert columns.min() + columns.max() == pytest.approx(99, abs=8)


def test_a_ray_runs_to_its_hit_and_is_faint_under_a_roof(yard):
    yard.fill((8, 6, 8), (10, 7, 12), 1)  # it covers the columns from 25 to 50
    yard.set_blocks((18, 1, 10), 1)
    picture = draw.rays(yard, (2, 1, 10.1), (1, 0, 0), **FROM_ABOVE)
    assert places_of(picture, BLUE).mean(axis=0) == pytest.approx((50, 9.5), abs=0.6)
    assert places_of(picture, RED).mean(axis=0) == pytest.approx((50, 89.5), abs=0.6)
    added = picture.pixels[..., 0].astype(int) - draw.scene(yard, **FROM_ABOVE).pixels[..., 0]
    assert added[50, 55:85].min() > 2 * added[50, 28:48].max() > 0
    assert not added[:46].any() and not added[55:].any() and not added[:, 94:].any()


def test_a_path_that_passes_behind_the_camera_is_cut_off(yard):
    picture = draw.paths(yard, [(12, 1, 10.1), (12, 50, 10.1)], **FROM_ABOVE)
    changed = np.argwhere(np.any(picture.pixels != draw.scene(yard, **FROM_ABOVE).pixels, axis=-1))
    assert changed[:, 1].min() == pytest.approx(57, abs=1) and changed[:, 1].max() == 99
    assert not len(places_of(picture, RED))


@pytest.mark.parametrize(
    "selector",
    [
        Stab(end=4, left=0.1, right=0.1),
        Horizontal(arc=0.6, end=4, offsets=(-0.6, 0, 0)),
        AOECircle(1, (0, 0, -3)),
        AOECylinder(1, 0.2, (0, 0, -3)),
        Raycast(4, (0, 1, 0)),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_a_swing_marks_what_it_picks_and_covers_what_it_reaches(yard, selector):
    bodies = Bodies.at([(10, 1, 10), (10, 1, 7), (10, 1, 13)])
    picture = draw.swing(yard, bodies, selector, ticks=1, **FROM_ABOVE)
    red = places_of(picture, RED)
    assert len(red) and np.median(red, axis=0) == pytest.approx((32, 49.5), abs=3)
    empty = draw.swing(yard, bodies, Stab(start=0), **FROM_ABOVE)
    changed = np.argwhere(np.any(picture.pixels != empty.pixels, axis=-1))
    assert 21 <= changed[:, 0].min() <= 30 and changed[:, 0].max() <= 52


def test_a_swing_indoors_is_shown_with_the_room_cut_open(yard):
    yard.fill((0, 1, 0), (20, 8, 20), 1)
    yard.fill((7, 1, 6), (13, 5, 13), 0)
    bodies, view = Bodies.at([(10, 1, 10), (10, 1, 8)]), {"size": (160, 100)}
    inside, outside = (draw.swing(w, bodies, AOECircle(2.1), **view) for w in (yard, None))
    assert len(places_of(inside, RED)) > 0.8 * len(places_of(outside, RED)) > 0


def test_a_store_is_drawn_by_its_own_light_if_that_is_current(yard, tmp_path, monkeypatch):
    yard.set_blocks((10, 1, 10), 4)
    yard.relight()
    yard.save(tmp_path / "store")
    monkeypatch.delattr("pipelines.pictures.lit.relight")
    first, second = (draw.scene(w, **FROM_ABOVE) for w in (yard, World.open(tmp_path / "store")))
    np.testing.assert_array_equal(first, second)


def test_a_diver_sees_the_bed(yard):
    dry = draw.depth(yard, eye=(10, 4, 10), target=(12, 0, 10), size=(20, 20))
    yard.fill((0, 1, 0), (20, 6, 20), Block("water", fluid="water", empty=True))
    wet = draw.depth(yard, eye=(10, 4, 10), target=(12, 0, 10), size=(20, 20))
    np.testing.assert_array_equal(dry, wet)


def test_the_default_view_finds_the_blocks_of_a_sparse_world():
    world = World.from_array(np.zeros((40, 40, 40), int), ["air"])
    world.fill((2048, 0, 0), (2112, 32, 64), "stone")
    assert draw.normals(world, size=(40, 40)).pixels.any(axis=-1).mean() > 0.3


def test_a_store_cannot_be_named_like_a_build(yard, tmp_path):
    with pytest.raises(ValueError, match=r"`export` writes a \.schem"):
        yard.save(tmp_path / "yard.schem")


def test_a_swing_needs_no_world():
    picture = draw.swing(None, Bodies.at([(0, 0, 0), (2, 0, 0)]), AOECircle(2.5), size=(160, 100))
    assert len(places_of(picture, RED)) > 20


def test_a_picture_is_saved_as_its_name_says(yard, tmp_path):
    picture = draw.scene(yard, size=(30, 20))
    for name, kind in (("a.png", "PNG"), ("a.JPG", "JPEG")):
        picture.save(tmp_path / name)
        with Image.open(tmp_path / name) as saved:
            assert (saved.format, saved.size) == (kind, (30, 20))
            np.testing.assert_allclose(saved, np.asarray(picture), atol=40 * (kind == "JPEG"))
    with pytest.raises(ValueError, match=r"must end in \.png or"):
        picture.save(tmp_path / "level.dat")


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = {}, []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] = dict(attributes)

    def handle_data(self, data):
        self.texts.append(data)


def test_a_world_shows_itself_and_names_stay_text():
    name = '<script>alert("$x$")</script>'
    world = World.from_array(np.ones((40, 30, 1), int), ["air", Block(name, colour=(20, 200, 20))])
    page = Page(world._repr_html_())
    assert "script" not in page.tags
    assert {name, "1,200", "array, 40 x 30 x 1 cells"} <= set(page.texts)
    with Image.open(io.BytesIO(base64.b64decode(page.tags["img"]["src"].split(",")[1]))) as shown:
        assert np.mean(tints(shown) == GREEN) > 0.1

    world.unload(*world.bounds)
    assert "array, 0 x 0 x 0 cells" in Page(world._repr_html_()).texts


def test_every_build_and_map_among_the_samples_is_drawn(data):
    patterns = ["vox/*.vox", "minecraft/schematics/*", "hytale/prefabs/**/*.prefab.*"]
    samples = [(path, None) for pattern in patterns for path in data.glob(pattern)]
    samples += [(path, data / "shell/models/blocks.babylon") for path in data.glob("shell/maps/*")]
    assert len(samples) == 150
    for path, blocks in samples:
        with warnings.catch_warnings(action="ignore", category=UnknownBlocksWarning):
            world = World.open(path, blocks)
        is_block = draw.normals(world, size=(48, 48)).pixels.any(axis=-1)
        assert is_block.any() and not is_block[[0, -1]].any(), path
        assert draw.scene(world, size=(48, 48)).pixels[is_block].max() > 40, path


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: draw.scene(w, size=(0, 5)), "size must be a width and a height"),
        (lambda w: draw.scene(w, field_of_view=60), "between 0 and pi radians"),
        (lambda w: draw.scene(w, daylight=2), "daylight must be from 0 to 1"),
        (lambda w: draw.depth(w, eye=(1, 2)), "eye must be one point"),
        (lambda w: draw.depth(w, eye=(1, 2, 3), target=(1, 2, 3)), "two different"),
        (lambda w: draw.normals(w, width=3), "no option 'width'"),
        (lambda w: draw.rays(w, np.zeros((0, 3)), (1, 0, 0)), "nothing to draw"),
        (lambda w: draw.paths(w, (1, 2, 3)), r"must be \[tick, ..., 3\]"),
        (lambda w: draw.swing(w, Bodies.at((0, 0, 0)), Stab(), attacker=1), "among the 1 bodies"),
        (lambda w: draw.swing(w, Bodies.at((0, 0, 0)), Stab(), ticks=0), "ticks must be"),
        (lambda w: draw.scene("deer.vox"), "needs a World, not str"),
        (lambda w: World("deer.vox"), r"World\.open\(path\)"),
        (lambda w: draw.paths(w, Bodies.at((0, 0, 0))), r"the \.position of"),
        (lambda w: generate_world((8, 0, 8)), "size must be three whole numbers"),
    ],
)
def test_bad_arguments_are_named(yard, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(yard)


@pytest.mark.parametrize(
    ("names", "hues"),
    [
        ("sunflower dandelion wheat bell", (40, 65)),
        ("carrots potatoes beetroots oak_sapling melon_stem sugar_cane lily_pad", (80, 130)),
        ("poppy rose_bush tnt", (-10, 10)),
        ("crafting_table ladder composter pumpkin", (20, 40)),
    ],
)
def test_well_known_blocks_have_their_hues(names, hues):
    for colour in srgb_colours(list(map(Block, names.split()))):
        degrees = (colorsys.rgb_to_hsv(*colour / 255)[0] * 360 + 30) % 360 - 30
        assert hues[0] <= degrees <= hues[1]


def test_the_roof_is_cut_away_above_a_lidar_indoors():
    ids = np.pad(np.zeros((12, 5, 12), int), 1, constant_values=1)
    ids[:, -1], ids[:, 0] = 2, 3

    def picture(roof):
        blocks = ["air", "stone", Block("roof", colour=roof), Block("rug", colour=(0, 255, 0))]
        beams = Lidar(12, 5, pitches=(-0.6, 1.2)).directions()
        return draw.rays(World.from_array(ids, blocks), (7, 3, 7), beams, size=(200, 120)).pixels

    assert np.array_equal(picture((255, 0, 0)), picture((0, 0, 255)))
    red, green, blue = picture((255, 0, 0)).astype(int).T
    assert np.mean((green > red + 100) & (green > blue + 100)) > 0.05


@pytest.mark.parametrize(
    ("block", "rules", "is_thin"),
    [
        ("short_grass", "minecraft", True),
        ("lilac[half=upper]", "minecraft", True),
        ("Plant_Grass_Sharp", "hytale", True),
        ("grass_block", "minecraft", False),
        ("Soil_Grass", "hytale", False),
    ],
)
def test_plants_are_drawn_thin(block, rules, is_thin):
    world = World.from_array([[[1]]], ["air", block], rules=rules)
    camera = looking((0.5, 0.3, 9), (0.5, 0.3, 0.5), (60, 60), 10)
    drawn = np.isfinite(render(world, camera).distance).sum()
    aimed_at = world.raycast(camera.eye, camera.directions()).hit.sum()
    assert 0 < drawn < 0.8 * aimed_at if is_thin else drawn == aimed_at
