"""The ray along which an entity looks. NumPy in gives NumPy out, in the same precision."""

from __future__ import annotations

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import as_floats, leading_axes, namespace_of


def look_direction(yaw: Numbers, pitch: Numbers) -> AnyArray:
    """Turns a yaw and a pitch into the direction of the look.

    Args:
        yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
        pitch: `[...]`, in radians above the horizon.

    Returns:
        `[..., 3]` unit vectors.
    """
    xp = namespace_of(yaw, pitch)
    yaw, pitch = xp.broadcast_arrays(as_floats(xp, yaw), as_floats(xp, pitch))
    level = xp.cos(pitch)
    return xp.stack([-level * xp.sin(yaw), xp.sin(pitch), -level * xp.cos(yaw)], axis=-1)


def look_ray(
    feet: Numbers, eye_height: Numbers, yaw: Numbers, pitch: Numbers
) -> tuple[AnyArray, AnyArray]:
    """Makes the ray along which each entity looks.

    Args:
        feet: `[..., 3]`. The leading axes of all arguments broadcast.
        eye_height: `[...]`, above the feet.
        yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
        pitch: `[...]`, in radians above the horizon.

    Returns:
        The eyes and the unit directions, both `[..., 3]`.
    """
    xp = namespace_of(feet, eye_height, yaw, pitch)
    feet = as_floats(xp, feet, "feet")
    scalars = [as_floats(xp, part) for part in (eye_height, yaw, pitch)]
    batch = leading_axes(feet, scalars)
    height, yaw, pitch = (xp.broadcast_to(part, batch) for part in scalars)
    x, y, z = xp.moveaxis(xp.broadcast_to(feet, (*batch, 3)), -1, 0)
    return xp.stack([x, y + height, z], axis=-1), look_direction(yaw, pitch)
