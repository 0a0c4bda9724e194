"""One projectile's tick in float64, against every box in turn."""

import math

import numpy as np


def first_contact(position, move, half, boxes):
    """Returns the share of the move, the normal and the place of the first box that is met."""
    first = math.inf, np.zeros(3), -1
    for place, (low, high) in enumerate(boxes):
        enter, leave, normal = 0.0, 1.0, np.zeros(3)
        for axis in range(3):
            near, far = (
                low[axis] - half[axis] - position[axis],
                high[axis] + half[axis] - position[axis],
            )
            if move[axis] == 0:
                leave = leave if near < 0 < far else -1
                continue
            sooner, later = sorted((near / move[axis], far / move[axis]))
            if sooner > enter:
                enter, normal = sooner, -np.sign(move[axis]) * np.eye(3)[axis]
            leave = min(leave, later)
        if enter < leave and enter < first[0]:
            first = enter, normal, place
    return first


def pitch_of(velocity):
    return math.atan2(velocity[1], math.hypot(velocity[0], velocity[2]))


def accelerated(velocity, turn, physics):
    width, height, depth = size = np.subtract(physics.box.high, physics.box.low)
    areas = np.array([height * depth, width * depth, width * height]) / (width * depth)
    drag = physics.gravity / physics.terminal_speed**2 * np.abs(velocity) @ areas
    drag += physics.turning_drag * turn / (physics.density * size.prod())
    return velocity - velocity * min(max(drag / 30, 0), 1) - (0, physics.gravity / 30, 0)


def tick(position, velocity, turn, is_first, physics, blocks, hitboxes):
    """Returns the position, velocity, turn, the status's name, and the hitbox that was hit."""
    before, half = velocity, np.array(physics.box.high)
    velocity = velocity if is_first else accelerated(velocity, turn, physics)
    turn, move = pitch_of(velocity) - pitch_of(before), velocity / 30
    block_time, normal, _ = first_contact(position, move, half, blocks)
    body_time, _, target = first_contact(position, move, half, hitboxes)
    position = position + move * min(block_time, body_time, 1)
    if body_time <= min(block_time, 1):
        return position, np.zeros(3), turn, "HIT", target
    if block_time > 1:
        return position, velocity, turn, "FLYING", -1
    rebound = (velocity - 2 * normal * (velocity @ normal)) * physics.bounciness
    if np.linalg.norm(rebound) / 30 >= physics.bounce_limit:
        return position, rebound, turn, "BOUNCED", -1
    return (
        position,
        np.zeros(3),
        turn,
        "MISSED" if physics.sticks or normal[1] > 0 else "FLYING",
        -1,
    )
