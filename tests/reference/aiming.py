"""Rays against upright boxes, and the entity that one is looking at, one at a time, in float64.

No direction is normalised: times are in multiples of the direction given.
"""

import math
import sys

AXES = (0, 1, 2)


def six_face(origin, direction, low, high):
    """Return (time, outward normal) of the first face crossed, or infinity and a zero normal.

    From inside the box, that is the face by which the ray leaves.
    """
    origin, direction, low, high = map(_floats, (origin, direction, low, high))
    best, normal = math.inf, (0, 0, 0)
    for axis in AXES:
        if direction[axis] == 0:
            continue
        for sign, plane in ((-1, low[axis]), (1, high[axis])):
            time = (plane - origin[axis]) / direction[axis]
            on_face = all(
                low[other] <= origin[other] + time * direction[other] <= high[other]
                for other in AXES
                if other != axis
            )
            if on_face and -1e-8 < time < best:
                best, normal = time, tuple(sign if each == axis else 0 for each in AXES)
    return best, normal


def slab(origin, direction, low, high):
    """Return the times (first, last) between which the ray is in the box, or None."""
    return _times_inside(origin, direction, low, high, sys.float_info.max, parallel_below=1e-5)


def segment_meets(start, end, low, high):
    """Whether any point of the segment is in the box."""
    direction = [far - near for near, far in zip(_floats(start), _floats(end), strict=True)]
    return _times_inside(start, direction, low, high, 1.0, parallel_below=1e-10) is not None


def look_direction(yaw, pitch):
    """Yaw 0 faces -z, a positive yaw turns left and a positive pitch looks up."""
    return (-math.cos(pitch) * math.sin(yaw), math.sin(pitch), -math.cos(pitch) * math.cos(yaw))


def target_entity(
    feet, eye_height, yaw, pitch, positions, lows, highs, radius, own, clear_distance=math.inf
):
    """Return the index of the entity looked at, or -1.

    The hitboxes are relative to the positions, and `own` is the looker's index or -1. The radius is
    measured from the eye, but the winner is the nearest from feet to feet, and the first in a tie.
    """
    feet = _floats(feet)
    eye = _added(feet, (0, eye_height, 0))
    direction = look_direction(yaw, pitch)
    winner, least = -1, math.inf
    for index, (position, low, high) in enumerate(zip(positions, lows, highs, strict=True)):
        if index == own or not _squared_distance(eye, position) <= float(radius) ** 2:
            continue
        times = slab(eye, direction, _added(position, low), _added(position, high))
        if times is None or times[0] > float(clear_distance):
            continue
        distance = _squared_distance(feet, position)
        if distance < least:
            winner, least = index, distance
    return winner


def _times_inside(origin, direction, low, high, last, parallel_below):
    origin, direction, low, high = map(_floats, (origin, direction, low, high))
    if any(map(math.isnan, origin + direction + low + high)):
        return None  # min and max would drop a NaN without a word
    first = 0.0
    for axis in AXES:
        if abs(direction[axis]) < parallel_below:
            if not low[axis] <= origin[axis] <= high[axis]:
                return None
            continue
        times = [(plane - origin[axis]) / direction[axis] for plane in (low[axis], high[axis])]
        first, last = max(first, min(times)), min(last, max(times))
    return (first, last) if first <= last else None


def _added(point, offset):
    return tuple(float(point[axis]) + float(offset[axis]) for axis in AXES)


def _squared_distance(start, end):
    return sum((float(end[axis]) - float(start[axis])) ** 2 for axis in AXES)


def _floats(numbers):
    return tuple(float(number) for number in numbers)
