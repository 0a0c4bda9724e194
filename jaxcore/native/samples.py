"""Small arguments for every kernel that has a CUDA twin, made in NumPy and without a compile.

They are as `src/kernels.toml` declares them. The world has two sections along each axis, with
rough ground, stray blocks, slabs, lamps and water.
"""

import functools
import itertools
from collections.abc import Callable
from types import SimpleNamespace as Group

import numpy as np

from jaxcore.grid.pages import IN_BOTH_LAYERS, LAYERS, OCTANTS
from jaxcore.grid.section_map import CHILDREN, MapForm
from jaxcore.light.types import NO_HEIGHT, LightRules, LightTable, SectionBatch, Skyline
from jaxcore.movers.minecraft import MOTION
from jaxcore.movers.player_types import PlayerPhysics, Players
from jaxcore.native import library
from jaxcore.native.declarations import RECORDS
from jaxcore.native.signatures import Arguments, Signature
from jaxcore.rays.types import MarchOptions, Stop
from jaxcore.sections import SECTION_SHAPE, SIDE, Sections
from jaxcore.shading import LookFlag
from jaxcore.shapes import ROW, Trait

_AIR, _STONE, _SLAB, _LAMP, _WATER = range(5)
_KEYS = np.array(list(itertools.product(range(2), repeat=3)), np.int32)
_WIDTH, _ROWS = 2 * SIDE, 300
_CANDIDATES = np.array([0, IN_BOTH_LAYERS, IN_BOTH_LAYERS, IN_BOTH_LAYERS, 2], np.uint8)
_STOPS = np.array([Stop.NOTHING, Stop.CUBE, Stop.SHAPE, Stop.CUBE, Stop.NOTHING], np.uint8)


def samples_of(kernel: str, seed: int = 0) -> list[Arguments]:
    """Returns a kernel's arguments, once for each form in which a GPU runs it."""
    make: Callable[[_Samples], Arguments] = getattr(_Samples, kernel)
    has_form_for_cubes = kernel in ("cast_rays", "sense")
    return [
        make(_Samples(seed, has_shapes)) for has_shapes in (True, False)[: 1 + has_form_for_cubes]
    ]


def _run(kernel: str, arguments: Arguments) -> list[np.ndarray]:
    return library.call_on_host(Signature(kernel), "scalar", arguments)


class _Samples:
    """Makes a kernel's sample arguments, in the method that has that kernel's name."""

    def __init__(self, seed: int, has_shapes: bool) -> None:
        self._random, self._has_shapes = np.random.default_rng(seed), has_shapes

    def build_pages(self) -> Arguments:
        insides = np.tile(np.array([[0], [SIDE]], np.int32), (len(_KEYS), 1, 3))
        return {"sections": self._blocks, "insides": insides, "candidates": _CANDIDATES}

    def set_blocks(self) -> Arguments:
        return {
            "cells": self._blocks.cells,
            "sides": SECTION_SHAPE,
            "bricks": self._grid.bricks,
            "candidates": _CANDIDATES,
            "sections": self._integers(-1, len(_KEYS), _ROWS),
            "places": 9 * self._integers(0, 4, _ROWS, 3),  # so that some cells come twice
            "ids": self._integers(0, len(_STOPS), _ROWS).astype(np.uint16),
        }

    def cast_rays(self) -> Arguments:
        starts, ends = self._points(), self._points()
        # From centre to centre, rays pass through edges and corners.
        starts[::2], ends[::2] = np.floor(starts[::2]) + 0.5, np.floor(ends[::2]) + 0.5
        rays = Group(
            origins=starts,
            origin_cells=np.zeros((1, 3), np.int32),
            directions=ends - starts,
            ranges=self._floats(0, 2 * _WIDTH, _ROWS),
        )
        return {"search": self._search(_STOPS), "rays": rays}

    def sum_along_rays(self) -> Arguments:
        through_all = self._search(np.zeros(1, np.uint8), layer=1)
        return {
            **self.cast_rays(),
            "search": through_all,
            "weights": self._floats(0, 1, len(_STOPS)),
        }

    def lengths_by_block(self) -> Arguments:
        return {
            **self.sum_along_rays(),
            "factors": self._floats(0, 1, _ROWS),
            "states": len(_STOPS),
        }

    def count_cells(self) -> Arguments:
        return {**self.cast_rays(), "low": np.full(3, 9, np.int32), "shape": (40, 30, 20)}

    def trace_beams(self) -> Arguments:
        ends = self._places()
        beams = Group(
            origin_cell=ends.cell[0],
            origin_offset=ends.within[0],
            cells=ends.cell,
            offsets=ends.within,
        )
        return {"beams": beams, "shape": (48, 56, 61)}

    def sense(self) -> Arguments:
        return {
            "search": self._search(_STOPS),
            "poses": self._poses(),
            "beams": self._beams(),
            "has_surfaces": True,
        }

    def render(self) -> Arguments:
        scenery = Group(
            search=self._search(
                np.maximum(_STOPS, np.arange(5, dtype=np.uint8) == _WATER), layer=1
            ),
            opaque_stops=_STOPS,
            looks=self._integers(0, 1 << 28, len(_STOPS))
            | np.array([0, 0, 0, 0, LookFlag.CLEAR_FLUID], np.int32),
            light=Group(map=self._grid.map, light=self._light("seamless_light")),
            brightness=np.linspace(0, 1, 16, dtype=np.float32),
            daylight=np.ones((), np.float32),
        )
        poses = self._poses()
        lows = poses.origins[:, None] + self._floats(-4, 2, len(poses.origins), 2, 3)
        shots = Group(
            poses=poses,
            box_lows=lows,
            box_highs=lows + 2,
            box_looks=self._integers(0, 1 << 24, *lows.shape[:2]),
        )
        wanted = (
            "has_light",
            "has_shadows",
            "has_floats",
            "has_bytes",
            "is_picture",
            "has_surfaces",
        )
        style, skips = Group(**dict.fromkeys(wanted, True)), np.zeros(0, np.float32)
        return {
            "scenery": scenery,
            "shots": shots,
            "beams": self._beams(),
            "skips": skips,
            "style": style,
        }

    def first_overlaps(self) -> Arguments:
        ends = self._points()
        bodies = Group(
            origin_cell=np.zeros((1, 3), np.int32),
            start=ends + self._floats(-2, 2, _ROWS, 3),
            end=ends,
            size=self._floats(0, 2, _ROWS, 3),
            stopped_by=np.full(1, Trait.PLAYERS | Trait.WALL, np.int32),
        )
        return {"grid": self._grid, "bodies": bodies, "are_points": False}

    def step_players(self) -> Arguments:
        physics = PlayerPhysics(step_height=0.6)._asdict() | {"ladder_alignment": 0.5}
        yaws = self._floats(0, 2 * np.pi, _ROWS)
        return {
            "grid": self._grid,
            "ladders": np.zeros((len(_STOPS), 2), np.int32),
            "physics": np.array([physics[name] for name in RECORDS["PlayerPhysics"]], np.float32),
            "motion": np.array(
                [getattr(MOTION, name) for name in RECORDS["MinecraftMotion"]], "f4"
            ),
            "players": Players.at(np.floor(self._points()), self._floats(-1, 1, _ROWS, 3)),
            "sines": np.sin(yaws),
            "cosines": np.cos(yaws),
            "forward": self._floats(-1, 1, _ROWS),
            "right": self._floats(-1, 1, _ROWS),
            "jump": self._flags(0.5),
            "sprint": self._flags(0.5),
            "sizes": np.array([(0.6, 1.8, 0.6)], np.float32),
            "origin_cells": np.zeros((1, 3), np.int32),
        }

    def sweep_blocks(self) -> Arguments:
        return {"grid": self._grid, "sweeps": self._sweeps()}

    def sweep_boxes(self) -> Arguments:
        targets = Group(
            entity=self._integers(0, 9, _ROWS),
            base=self._integers(0, _WIDTH, _ROWS, 3),
            low=self._floats(-2, 0, _ROWS, 3),
            high=self._floats(1, 3, _ROWS, 3),
            is_present=self._flags(0.9),
        )
        return {"targets": targets, "sweeps": self._sweeps(), "passed": self._integers(0, 9, _ROWS)}

    def clip_faces(self) -> Arguments:
        low = self._floats(-3, 1, _ROWS, 3)
        pairs = Group(
            projections=np.eye(4, dtype=np.float32)[None],
            yaw=self._floats(-3, 3, _ROWS),
            pitch=self._floats(-1, 1, _ROWS),
            low=low,
            high=low + self._floats(1, 5, _ROWS, 3),
        )
        square = np.array([(0, 0, 0), (0, 0, 1), (0, 1, 1), (0, 1, 0)], np.float32)
        model = np.stack([np.roll(square, axis, axis=1) for axis in range(3)])
        return {"pairs": pairs, "model": model, "slots": 1, "is_solid": True}

    def volumes_at(self) -> Arguments:
        count = 40
        lows, shapes = self._integers(0, SIDE, count, 3), self._floats(0, 0.04, count, 10)
        grid = Group(
            cell_size=np.array(16, np.int32),
            runs=np.array([(start, 8) for start in range(0, count, 8)], np.int32),
            entries=np.arange(count, dtype=np.int32),
            geometry=np.hstack([lows, lows + 30, shapes.view(np.int32)]),
        )
        places = self._places()
        return {
            "grid": grid,
            "cells": places.cell,
            "withins": places.within,
            "are_valid": places.is_valid,
            "room": 2,
        }

    def choose_entities(self) -> Arguments:
        feet, half = self._places(), self._floats(1, 4, _ROWS, 3)
        lookers = Group(
            feet=feet,
            eye_cell=feet.cell,
            eye=self._floats(0, 1, _ROWS, 3),
            direction=self._floats(-1, 1, _ROWS, 3),
            radius=self._floats(0, _WIDTH, _ROWS),
            own=self._integers(0, _ROWS, _ROWS),
            clear=self._floats(0, _WIDTH, _ROWS),
        )
        # All lie in the cube at 0, whose key is 0.
        order = np.arange(_ROWS, dtype=np.int32)
        neighbours = Group(side=np.array(_WIDTH, np.int32), keys=0 * order, order=order)
        return {
            "neighbours": neighbours,
            "others": self._places(),
            "hitboxes": Group(low=-half, high=half),
            "lookers": lookers,
        }

    def column_heights(self) -> Arguments:
        return {"batch": self._batch, "table": _LIGHT_TABLE, "stacks": _STACKS}

    def seamless_light(self) -> Arguments:
        (heights,) = _run("column_heights", self.column_heights())
        skyline = Skyline(heights, 2 * _KEYS[:, 0] + _KEYS[:, 2])
        return {"batch": self._batch, "table": _LIGHT_TABLE, "skyline": skyline}

    local_light = seamless_light

    def global_light(self) -> Arguments:
        return {"batch": self._batch, "table": _LIGHT_TABLE, "local": self._light("local_light")}

    def relight_grid(self) -> Arguments:
        return {**self.column_heights(), "columns": len(_STACKS)}

    def update_light(self) -> Arguments:
        light, cells = self._light("relight_grid"), self._integers(0, SIDE, 3, 3)
        blocks = self._blocks._replace(cells=self._blocks.cells.copy())
        blocks.cells[0, *cells.T] = _STONE, _LAMP, _AIR
        edits = Group(cells=cells, roofs=np.full(1, NO_HEIGHT, np.int32))
        return {
            **light._asdict(),
            "map": self._grid.map,
            "blocks": blocks,
            "table": _LIGHT_TABLE,
            "edits": edits,
        }

    @functools.cached_property
    def _blocks(self) -> Sections:
        strays = np.zeros(256, np.uint16)
        strays[:8] = *[_STONE] * 4, _WATER, *[_SLAB if self._has_shapes else _STONE] * 3
        ids = strays[self._random.integers(0, 256, (_WIDTH,) * 3, np.uint8)]
        ids[np.arange(_WIDTH)[:, None] < self._integers(8, 14, _WIDTH, 1, _WIDTH)] = _STONE
        ids[:, 50:], ids[*self._integers(0, _WIDTH, 3, 9)] = _AIR, _LAMP
        cells = ids.reshape((2, SIDE) * 3).transpose(0, 2, 4, 1, 3, 5).reshape(-1, *SECTION_SHAPE)
        return Sections(np.arange(len(_KEYS), dtype=np.int32), cells)

    @functools.cached_property
    def _grid(self) -> Group:
        pages, _ = _run("build_pages", self.build_pages())
        frame, bounds = np.array([[0, 2], [0, _WIDTH]], np.int32)[..., None].repeat(3, axis=2)
        own_pages = np.arange(LAYERS * len(_KEYS), dtype=np.int32).reshape(-1, LAYERS, 1)
        return Group(
            map=Group(
                frame=frame, bounds=bounds, tree=np.zeros((0, CHILDREN), np.int32), form=MapForm()
            ),
            blocks=self._blocks,
            shapes=_shapes(rows=int(self._has_shapes)),
            directory=own_pages.repeat(OCTANTS, axis=2),
            bricks=pages.reshape(-1, *pages.shape[2:]),
        )

    @functools.cached_property
    def _batch(self) -> SectionBatch:
        places = np.pad(
            np.arange(len(_KEYS), dtype=np.int32).reshape(2, 2, 2), 1, constant_values=-1
        )
        neighbours = np.lib.stride_tricks.sliding_window_view(places, (3, 3, 3)).reshape(
            -1, 3, 3, 3
        )
        return SectionBatch(_KEYS, np.ascontiguousarray(neighbours), self._blocks)

    def _light(self, kernel: str) -> Sections:
        return Sections(*_run(kernel, getattr(self, kernel)()))

    def _search(self, stops: np.ndarray, layer: int = 0) -> Group:
        options = MarchOptions(through_unloaded=True)
        return Group(grid=self._grid, layer=np.array(layer, np.int32), stops=stops, options=options)

    def _poses(self) -> Group:
        origins, cells = self._floats(14, 50, 3, 3), np.zeros((3, 3), np.int32)
        return Group(
            origins=origins, origin_cells=cells, axes=np.tile(np.eye(3, dtype="f4"), (3, 1, 1))
        )

    def _beams(self) -> Group:
        return Group(
            directions=self._floats(-1, 1, 10, 15, 3), range=np.array(99, np.float32), columns=15
        )

    def _sweeps(self) -> Group:
        places = self._places()
        half, move, skin = (
            self._floats(0, 1, _ROWS, 3),
            self._floats(-9, 9, _ROWS, 3),
            np.full(1, 1e-4, "f4"),
        )
        return Group(
            base=places.cell,
            middle=places.within,
            half=half,
            move=move,
            skin=skin,
            wanted=places.is_valid,
        )

    def _places(self) -> Group:
        cell, within = self._integers(0, _WIDTH, _ROWS, 3), self._floats(0, 1, _ROWS, 3)
        return Group(cell=cell, within=within, is_valid=self._flags(0.9))

    def _points(self) -> np.ndarray:
        return self._floats(-2, _WIDTH + 2, _ROWS, 3)

    def _flags(self, share: float) -> np.ndarray:
        return self._random.random(_ROWS) < share

    def _floats(self, low: float, high: float, *shape: int) -> np.ndarray:
        return self._random.uniform(low, high, shape).astype(np.float32)

    def _integers(self, low: int, high: int, *shape: int) -> np.ndarray:
        return self._random.integers(low, high, shape, np.int32)


def _shapes(rows: int) -> Group:
    """Returns a table in which the slab is the part of its cell below one plane."""
    solid = Trait.BLOCK | Trait.PLAYERS | Trait.PROJECTILES
    slab = solid | Trait.SHAPED | Trait.SHAPED_HULL
    spans = np.zeros((len(_STOPS), 2, 2), np.int32)
    spans[_SLAB, :, 1] = rows
    return Group(
        traits=np.array([0, solid, slab, solid, Trait.FLUID], np.int32),
        spans=spans,
        planes=np.tile(np.array([[0], [1], [0], [0.3]], np.float32), (rows, 1, ROW)),
        closes=np.ones(rows, bool),
        overhang=np.zeros((2, 3), np.int32),
    )


_STACKS = np.array([(2, 0), (3, 1), (6, 4), (7, 5)], np.int32)
_LIGHT_TABLE = LightTable(
    opacity=np.array([3, 0, 3, 3, 1], np.uint8),
    emission=np.array([0, 0, 0, 0x9CF, 0], np.uint16),
    faces=np.array([0, 0, 1, 0, 0], np.uint8)[:, None] * np.array([1, 1, 2, 0, 1, 1], np.uint8),
    sealed=np.add.outer(range(3), range(3)) >= 2,
    rules=LightRules(leave=(15, 2, 2, 1), enter=(0, 1, 0, 0)),
)
