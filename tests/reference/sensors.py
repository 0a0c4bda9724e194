"""Sensors' beams, one at a time and by plain trigonometry."""

from math import cos, pi, sin, tan

import numpy as np


def lidar_beams(columns, rows, lowest, highest):
    pitches = [highest - (highest - lowest) * row / (rows - 1) for row in range(rows)]
    yaws = [2 * pi * column / columns for column in range(columns)]
    return np.array([[(-sin(y) * cos(p), sin(p), -cos(y) * cos(p)) for y in yaws] for p in pitches])


def camera_beams(columns, rows, field_of_view):
    """Measured in pixels, from the eye to the picture."""
    focal_length = rows / 2 / tan(field_of_view / 2)
    beams = np.zeros((rows, columns, 3))
    for row, column in np.ndindex(rows, columns):
        beams[row, column] = column + 0.5 - columns / 2, rows / 2 - row - 0.5, -focal_length
    return beams / np.linalg.norm(beams, axis=-1, keepdims=True)


def turned(beams, yaw, pitch, roll):
    ahead = np.array([-sin(yaw) * cos(pitch), sin(pitch), -cos(yaw) * cos(pitch)])
    level_right = np.array([cos(yaw), 0, -sin(yaw)])
    right = cos(roll) * level_right + sin(roll) * np.cross(level_right, ahead)
    return beams @ np.array([right, np.cross(right, ahead), -ahead])
