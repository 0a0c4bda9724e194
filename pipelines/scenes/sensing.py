"""Turns ROS's poses and beams into those that a world takes."""

import numpy as np

from jaxcore import DepthCamera, Lidar
from jaxcore.melee.projections import orientation
from jaxcore.sensors import Sensor
from pipelines.scenes.frame import Floats, as_points

# The columns are a sensor's right, up and back, in ROS's two frames.
_IN_BODY_FRAME = np.array([(0.0, 0, -1), (-1, 0, 0), (0, 1, 0)])
_IN_OPTICAL_FRAME = np.diag([1.0, -1, -1])


def own_sensor(sensor: Sensor) -> Lidar | DepthCamera | Floats:
    """Returns beams of ROS's body frame in a sensor's own, and any other sensor as it is."""
    if isinstance(sensor, Lidar | DepthCamera):
        return sensor
    return as_points(np.asarray(sensor), "beams") @ _IN_BODY_FRAME


def angles_of(sensor: Sensor, turns: Floats) -> tuple[Floats, Floats, Floats]:
    """Returns the yaw, pitch and roll of rotations from ROS's frame to a world's axes."""
    axes = turns @ (_IN_OPTICAL_FRAME if isinstance(sensor, DepthCamera) else _IN_BODY_FRAME)
    x, y, z = np.moveaxis(axes[..., 2], -1, 0)
    yaw, pitch = np.arctan2(x, z), np.arctan2(-y, np.hypot(x, z))
    # The roll is what remains, which holds when looking straight up too.
    rest = np.asarray(orientation(yaw, pitch, 0.0)).mT @ axes
    return yaw, pitch, np.arctan2(rest[..., 1, 0], rest[..., 0, 0])
