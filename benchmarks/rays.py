"""World.raycast beside Embree's single rays and packets. Exits with 1 below the goal."""

import functools
import sys
from typing import Any

import numpy as np
import open3d
from numpy.typing import NDArray

from benchmarks.scenes import chosen_scenes
from benchmarks.timing import best_seconds, meets_goal
from pipelines import World
from pipelines.bench import contests
from pipelines.pictures.camera import looking

GOAL, WORST_ALLOWED = 6.0, 2.5
PICTURE_SIDE = 1024
RAYS = PICTURE_SIDE**2

Rays = tuple[NDArray[Any], NDArray[Any]]


def exposed_faces(solid: NDArray[np.bool_]) -> NDArray[Any]:
    """Returns two triangles for each face between a block and empty space."""
    square = np.array([(0, 0, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1)])
    quads = []
    for axis in range(3):
        faces = np.argwhere(np.diff(solid, axis=axis, prepend=False, append=False))
        quads.append(faces[:, None] + np.roll(square, axis, axis=1))
    return np.concatenate(quads)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)


def mesh_of(triangles: NDArray[Any]) -> Any:
    vertices = triangles.reshape(-1, 3).astype(np.float32)
    arrays = vertices, np.arange(len(vertices), dtype=np.uint32).reshape(-1, 3)
    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(*map(open3d.core.Tensor, arrays))
    return scene


def scattered_rays(solid: NDArray[np.bool_]) -> Rays:
    return contests.scattered_rays(solid, RAYS)


def camera_rays(solid: NDArray[np.bool_]) -> Rays:
    """A wide view over the world from just above its highest block."""
    width, _, length = solid.shape
    layers = solid.sum(axis=(0, 2))
    top, ground = np.flatnonzero(layers)[-1], np.flatnonzero(layers >= layers.max() / 2)[-1]
    eye = (0.11 * width, top + 8.4, 0.12 * length)
    camera = looking(eye, (width / 2, ground, length / 2), (PICTURE_SIDE, PICTURE_SIDE), 60)
    return np.tile(eye, (RAYS, 1)), camera.directions().reshape(-1, 3)


def compare(name: str, world: World, mesh: Any, rays: Rays, stops: str | None = None) -> float:
    origins, directions = (np.ascontiguousarray(field, np.float32) for field in rays)
    tensor = open3d.core.Tensor(np.hstack([origins, directions]))
    cast = functools.partial(world.raycast, origins, directions, stops=stops)
    ours, theirs = cast(), mesh.cast_rays(tensor)["t_hit"].numpy()
    # Triangles and cells can disagree about a ray that grazes an edge.
    agreeing = np.isclose(ours.distance, theirs, rtol=1e-4, atol=1e-2).mean()
    if agreeing < 0.9995:
        sys.exit(f"{name}: only {agreeing:.3%} of the distances agree with Open3D")
    seconds = best_seconds(
        {
            "voxjax": lambda: cast,
            "Open3D": lambda: lambda: mesh.cast_rays(tensor),
        }
    )
    ratio = seconds["Open3D"] / seconds["voxjax"]
    rates = "   ".join(f"{who} {RAYS / time / 1e6:5.1f} Mray/s" for who, time in seconds.items())
    print(f"{name:22} {rates}   {ratio:5.2f}x", flush=True)
    return ratio


def compare_with_packets(name: str, world: World, triangles: NDArray[Any], rays: Rays) -> None:
    """Times camera rays, which Mitsuba gets in its best order. It needs `DRJIT_LIBLLVM_PATH`."""
    from benchmarks.packets import packet_caster, packet_order

    origins, directions = (np.ascontiguousarray(field, np.float32) for field in rays)
    order = packet_order(PICTURE_SIDE)
    cast = functools.partial(world.raycast, origins, directions)
    peer = packet_caster(triangles, origins[order], directions[order])
    if (agreeing := np.isclose(cast().distance[order], peer(), 1e-4, 1e-2).mean()) < 0.9995:
        sys.exit(f"{name}: only {agreeing:.3%} of the distances agree with Mitsuba")
    seconds = best_seconds({"voxjax": lambda: cast, "packets": lambda: peer})
    rates = "   ".join(f"{who} {RAYS / time / 1e6:5.1f} Mray/s" for who, time in seconds.items())
    print(f"{name:22} {rates}   {seconds['packets'] / seconds['voxjax']:5.2f}x", flush=True)


def main() -> int:
    ratios = []
    for scene in chosen_scenes(__doc__):
        world = scene.world()
        solid = world.stop_mask("blocks")[scene.ids]
        triangles = exposed_faces(solid)
        mesh = mesh_of(triangles)
        for kind, make_rays in (("scattered", scattered_rays), ("camera", camera_rays)):
            ratios.append(compare(f"{scene.name}, {kind}", world, mesh, make_rays(solid)))
        compare_with_packets(f"{scene.name}, camera", world, triangles, camera_rays(solid))
    return int(not meets_goal("rays", ratios, GOAL, WORST_ALLOWED))


if __name__ == "__main__":
    sys.exit(main())
