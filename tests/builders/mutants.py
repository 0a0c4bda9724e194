"""Random damage to the bytes of a file, or to the values in it. `random` is a `random.Random`."""

import copy
import io
import itertools
import json
import math

import nbtlib
from nbtlib import Byte, ByteArray, Compound, Double, Int, IntArray, List, Long, LongArray, String

from tests.builders import schematics

BYTES = [0, 1, 2, 3, 9, 10, 12, 127, 128, 255, *b'"-.,9e\n']
WORDS = [
    n.to_bytes(4, order) for n in (0, 2**31 - 1, 2**31, 2**32 - 1) for order in ("big", "little")
]
JSON_VALUES = [
    *(None, True, -1, 0, 1, 0.5, 64, 70_000, 2**31, -(2**63), 10**400, 1e300, 1e-300),
    *(math.nan, math.inf, "", "x", "\0", "\ud800", [], [[]], [0], [0, 0, 0], {}, {"x": {}}),
]
NBT_VALUES = [
    *(Byte(-1), Int(0), Int(-1), Int(3), Int(40_000), Int(-(2**31)), Long(2**62), Double(math.nan)),
    *(String(""), String("a[b"), String("stone[=]"), String("light[level=99]"), Compound()),
    *(List([]), List([Int(1)]), ByteArray([]), ByteArray([-1]), IntArray([1]), LongArray([-1])),
]


def damage_bytes(data, random):
    """Padding and bulk cell data are forgiving, so changes go where the bytes vary."""
    places = [at for at, (one, other) in enumerate(itertools.pairwise(data)) if one != other]
    damaged = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 3])):
        at, length = random.choice(places) + random.randrange(2), random.randint(1, 24)
        replaced, replacement = random.choice(
            [
                *[(1, bytes([random.choice(BYTES)])), (1, random.randbytes(1))] * 3,
                *[(4, random.choice(WORDS))] * 2,
                (length, b""),
                (0, data[at : at + length]),
                (len(data), b""),
            ]
        )
        damaged[at : at + replaced] = replacement
    return bytes(damaged)


def damage_json(data, random):
    if random.random() < 0.2:
        return damage_bytes(data, random)
    return json.dumps(damage_tree(json.loads(data), JSON_VALUES, random)).encode()


def damage_nbt(data, random):
    if random.random() < 0.5:
        return damage_bytes(data, random)
    return schematics.nbt(damage_tree(nbtlib.File.parse(io.BytesIO(data)), NBT_VALUES, random))


def damage_tree(tree, values, random):
    """Drops one value, or puts a strange one or another of the tree's own in its place."""
    places = list(places_in(tree))
    (holder, key), (other, other_key) = random.choice(places), random.choice(places)
    chance = random.random()
    if chance < 0.15 or isinstance(holder, List):  # its items must be of one type
        del holder[key]
    else:
        holder[key] = copy.deepcopy(other[other_key] if chance < 0.35 else random.choice(values))
    return tree


def places_in(tree):
    """Of a long list only the start, so that a mesh's numbers do not crowd out its keys."""
    if isinstance(tree, dict | list):
        has_branches = any(isinstance(each, dict) for each in tree)
        for key in (
            tree if isinstance(tree, dict) else range(len(tree))[: 99 if has_branches else 3]
        ):
            yield tree, key
            yield from places_in(tree[key])
