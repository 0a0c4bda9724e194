"""Light on dense [x, y, z] arrays, by relaxing the whole array until nothing changes.

Each set of rules comes down to seeds and costs. `costs[offset][cell]` is what light loses on its
way into `cell` from `cell - offset`. Unloaded cells hold 0, pass nothing, receive nothing and do
not shade the sky. Results are uint16: red in bits 0-3, green 4-7, blue 8-11, sky 12-15.
"""

import itertools

import numpy as np

SOLID, SEMITRANSPARENT, CUTOUT, TRANSPARENT = range(4)

BRIGHTEST = 15
CLOSED = 15  # a cost that not even the brightest light survives
HYTALE_LEAVE = (CLOSED, 2, 2, 1)
HYTALE_ENTER = (0, 0, 1, 0)

SECTION_SIZE = 32
SIXTEENTHS = 16

NEIGHBOURS = [offset for offset in itertools.product((-1, 0, 1), repeat=3) if any(offset)]
SIDES = [offset for offset in NEIGHBOURS if np.count_nonzero(offset) == 1]
DOWN = (0, -1, 0)


def seamless(opacity, emission, loaded, leave=HYTALE_LEAVE, enter=HYTALE_ENTER, sky=True):
    """One exact flood under Hytale's rules. `emission` is [x, y, z, 3]; costs are by opacity."""
    y = _coordinates(opacity.shape, (0, 0, 0), axis=1)
    under_sky = y >= _heights(opacity, loaded, y, otherwise=0)
    seeds = _seeds(emission, under_sky & sky, loaded)
    costs = {side: _hytale_cost(opacity, loaded, side, leave, enter) for side in SIDES}
    return pack([_flood(seed, costs) for seed in seeds])


def two_phase(opacity, emission, loaded, empty, low):
    """The Hytale server's (local, global) light for an array whose corner is at `low`.

    `empty` marks the cells with no block and no fluid.
    """
    seeds = _seeds(emission, _under_server_sky(opacity, loaded, empty, low), loaded)

    inside, hops = {}, {}
    for offset in NEIGHBOURS:
        cost = _hytale_cost(opacity, loaded, offset, HYTALE_LEAVE, HYTALE_ENTER)
        crosses = _crosses_borders(opacity.shape, low, offset)
        diagonal_penalty = int(np.count_nonzero(offset)) - 1
        hops[offset] = _closed_where(~crosses, cost + diagonal_penalty)
        if offset in SIDES:
            inside[offset] = _closed_where(crosses, cost)

    local_light = [_flood(seed, inside) for seed in seeds]
    global_light = [_flood(_spread_once(level, hops), inside) for level in local_light]
    return pack(local_light), pack(global_light)


def minecraft(opacity, emission, loaded, boxes, shape, sky=True):
    """One exact flood under Minecraft's rules. `opacity` is 0, 1 or 15; `emission` is [x, y, z].

    `shape` indexes `boxes`, whose entries are lists of (x0, y0, z0, x1, y1, z1) in sixteenths.
    Entry 0 is the empty list.
    """
    shape = np.where(loaded, shape, 0)
    sealed = {side: _sealed(boxes, shape, side) for side in SIDES}
    costs = {
        side: _closed_where(sealed[side] | ~_both_loaded(loaded, side), np.maximum(opacity, 1))
        for side in SIDES
    }

    ends_free_fall = loaded & ((opacity > 0) | sealed[DOWN])
    shaded = np.logical_or.accumulate(ends_free_fall[:, ::-1], axis=1)[:, ::-1]

    block_light = _flood(np.where(loaded, emission, 0), costs)
    sky_light = _flood(np.where(loaded & ~shaded & sky, BRIGHTEST, 0), costs)
    return pack([block_light, block_light, block_light, sky_light])


def pack(channels):
    """Join the levels of red, green, blue and sky into one uint16 array."""
    red, green, blue, sky = (channel.astype(np.uint16) for channel in channels)
    return red | green << 4 | blue << 8 | sky << 12


def unpack(light):
    """Split packed light into the levels of red, green, blue and sky."""
    return tuple(light >> shift & 15 for shift in (0, 4, 8, 12))


def _flood(seed, costs):
    level = seed.astype(np.int8)
    while True:
        brighter = _spread_once(level, costs)
        if np.array_equal(brighter, level):
            return level
        level = brighter


def _spread_once(level, costs):
    """Each cell's own level, or the best that reaches it in a single step."""
    best = level
    for offset, cost in costs.items():
        best = np.maximum(best, _moved(level, offset) - cost)
    return best


def _moved(array, offset):
    """`array[cell - offset]` at each cell, and zero where that lies beyond the ends."""
    padded = np.pad(array, 1)
    window = (
        slice(1 - step, 1 - step + size) for step, size in zip(offset, array.shape, strict=True)
    )
    return padded[tuple(window)]


def _closed_where(closed, cost):
    return np.where(closed, CLOSED, cost).astype(np.int8)


def _both_loaded(loaded, offset):
    return loaded & _moved(loaded, offset)


def _coordinates(size, low, axis):
    """Every cell's world coordinate on one axis."""
    return np.indices(size, sparse=True)[axis] + np.full(size, int(low[axis]))


def _hytale_cost(opacity, loaded, offset, leave, enter):
    cost = _moved(np.int8(leave)[opacity], offset) + np.int8(enter)[opacity]
    return _closed_where(~_both_loaded(loaded, offset), cost)


def _seeds(emission, under_sky, loaded):
    channels = [emission[..., 0], emission[..., 1], emission[..., 2], under_sky * BRIGHTEST]
    return [np.where(loaded, channel, 0) for channel in channels]


def _heights(opacity, loaded, y, otherwise):
    """The y of each column's highest block that is not Transparent, as [x, 1, z]."""
    shades = loaded & (opacity != TRANSPARENT)
    highest = np.where(shades, y, y.min()).max(axis=1, keepdims=True)
    return np.where(shades.any(axis=1, keepdims=True), highest, otherwise)


def _under_server_sky(opacity, loaded, empty, low):
    y = _coordinates(opacity.shape, low, axis=1)
    heights = _heights(opacity, loaded, y, otherwise=min(0, int(low[1])))
    section_floor = y // SECTION_SIZE * SECTION_SIZE
    # The server seeds a column of an empty section as a whole, and compares strictly.
    return np.where(_in_empty_section(loaded, empty, low), section_floor > heights, y >= heights)


def _in_empty_section(loaded, empty, low):
    spans = [
        _section_spans(int(start), size) for start, size in zip(low, loaded.shape, strict=True)
    ]
    result = np.zeros(loaded.shape, bool)
    for section in itertools.product(*spans):
        result[section] = empty[section][loaded[section]].all()
    return result


def _section_spans(start, size):
    """The slices into which section borders cut one axis of an array."""
    borders = [index for index in range(1, size) if (start + index) % SECTION_SIZE == 0]
    return [slice(begin, end) for begin, end in itertools.pairwise([0, *borders, size])]


def _crosses_borders(size, low, offset):
    """Where a step by `offset` arrives from another section on every axis that it moves along."""
    crosses = np.ones(size, bool)
    for axis in np.flatnonzero(offset):
        here = _coordinates(size, low, axis)
        crosses &= here // SECTION_SIZE != (here - offset[axis]) // SECTION_SIZE
    return crosses


def _sealed(boxes, shape, side):
    """Where a step by `side` meets two faces that together cover the whole square."""
    (axis,) = np.flatnonzero(side)
    forwards = side[axis] > 0
    left_faces = [_face(entry, axis, high=forwards) for entry in boxes]
    entered_faces = [_face(entry, axis, high=not forwards) for entry in boxes]
    seals = np.array([[(left | entered).all() for entered in entered_faces] for left in left_faces])
    return seals[_moved(shape, side), shape]


def _face(boxes, axis, high):
    """Which of the 16 x 16 squares on one side of a cell the boxes cover."""
    centres = np.arange(SIXTEENTHS) + 0.5
    across = [other for other in range(3) if other != axis]
    face = np.zeros((SIXTEENTHS, SIXTEENTHS), bool)
    for box in boxes:
        start, end = box[:3], box[3:]
        if (start[axis] < SIXTEENTHS <= end[axis]) if high else (start[axis] <= 0 < end[axis]):
            rows, columns = ((start[other] < centres) & (centres < end[other]) for other in across)
            face |= np.outer(rows, columns)
    return face
