"""Casts rays with Embree's packets, through Mitsuba's LLVM back end."""

from collections.abc import Callable

import drjit
import mitsuba
import numpy as np
from numpy.typing import NDArray

_TILE = 4  # pixels along the side of a packet

mitsuba.set_variant("llvm_ad_rgb")


def packet_caster(
    triangles: NDArray[np.number], origins: NDArray[np.number], directions: NDArray[np.number]
) -> Callable[[], NDArray[np.float32]]:
    """Returns a function that casts rays which lie ready, and returns their distances."""
    corners = triangles.astype(np.float32).ravel()
    mesh = mitsuba.Mesh("blocks", vertex_count=len(corners) // 3, face_count=len(triangles))
    parameters = mitsuba.traverse(mesh)
    parameters["vertex_positions"] = mitsuba.Float(corners)
    parameters["faces"] = drjit.arange(mitsuba.UInt32, len(corners) // 3)
    parameters.update()
    scene = mitsuba.load_dict({"type": "scene", "blocks": mesh})
    starts, aims = (np.ascontiguousarray(field.T, np.float32) for field in (origins, directions))
    rays = mitsuba.Ray3f(mitsuba.Point3f(starts), mitsuba.Vector3f(aims))
    drjit.make_opaque(rays)
    return lambda: np.array(scene.ray_intersect_preliminary(rays, coherent=True).t)


def packet_order(side: int) -> NDArray[np.intp]:
    """Returns the pixels of a square picture, ordered such that each packet is a small square."""
    row, column = np.divmod(np.arange(side * side), side)
    return np.lexsort((column, row, column // _TILE, row // _TILE))
