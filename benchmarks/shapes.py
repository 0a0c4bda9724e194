"""Rays through shaped maps beside Open3D on the same triangles. Exits with 1 below the goal."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.maps import chosen_maps, standing_cells
from benchmarks.rays import PICTURE_SIDE, RAYS, Rays, compare, exposed_faces, mesh_of
from benchmarks.timing import meets_goal
from pipelines import Block, Shape, World
from pipelines.pictures.camera import looking
from pipelines.voxels.block import collider_of
from pipelines.voxels.shape_table import pieces_of, placed

GOAL = 2.0

_CELL_FACES = np.column_stack([np.vstack([np.eye(3), -np.eye(3)]), [1, 1, 1, 0, 0, 0]])


def triangles_of(world: World, kind: str) -> NDArray[Any]:
    """Returns the cubes' exposed faces, and the faces of every shape as its cell cuts it."""
    ids, stops = world.block_ids(*world.bounds), world.stop_mask(kind)
    shapes = [block.shape if kind == "blocks" else collider_of(block) for block in world.blocks]
    is_cube = np.array([shape.kind == "full" for shape in shapes])
    parts = [exposed_faces((stops & is_cube)[ids])]
    for block_id in np.flatnonzero(stops & ~is_cube).tolist():
        own = np.reshape(list(_faces_of(world.blocks[block_id], shapes[block_id])), (-1, 3, 3))
        parts += [own + cell for cell in np.argwhere(ids == block_id)]
    return np.concatenate(parts)


def _faces_of(block: Block, shape: Shape) -> Iterator[list[NDArray[Any]]]:
    for piece in placed(pieces_of(shape)[0], block.rotation, block.filler):
        planes = np.vstack([piece, _CELL_FACES])
        for number, plane in enumerate(planes):
            outline = _square_in(plane)
            for other in np.delete(planes, number, axis=0):
                outline = _clip(outline, other)
            yield from ([outline[0], *outline[n : n + 2]] for n in range(1, len(outline) - 1))


def _square_in(plane: NDArray[Any]) -> list[NDArray[Any]]:
    normal = plane[:3]
    middle = normal * plane[3] / (normal @ normal)
    first, second = 4 * np.linalg.svd(normal[None])[2][1:]
    return [middle + first, middle + second, middle - first, middle - second]


def _clip(outline: list[NDArray[Any]], plane: NDArray[Any]) -> list[NDArray[Any]]:
    kept = []
    for start, end in zip(outline, outline[1:] + outline[:1], strict=True):
        before, after = (point @ plane[:3] - plane[3] for point in (start, end))
        if before <= 0:
            kept.append(start)
        if before * after < 0:
            kept.append(start + (end - start) * before / (before - after))
    return kept


def scattered_rays(world: World) -> Rays:
    """In all directions from the cells in which one could stand."""
    random = np.random.default_rng(0)
    origins = random.choice(standing_cells(world), RAYS) + random.uniform(0.1, 0.9, (RAYS, 3))
    directions = random.standard_normal((RAYS, 3))
    return origins, directions / np.linalg.norm(directions, axis=1, keepdims=True)


def camera_rays(world: World) -> Rays:
    """A wide view of the map's middle, from the top of one corner."""
    width, height, depth = world.bounds.high
    eye = (0.11 * width, height - 0.4, 0.12 * depth)
    directions = looking(eye, (width / 2, 1, depth / 2), (PICTURE_SIDE,) * 2, 60).directions()
    return np.tile(eye, (RAYS, 1)), directions.reshape(-1, 3)


def main() -> int:
    ratios = []
    for name, world in chosen_maps(__doc__):
        has_colliders = any(block.collider for block in world.blocks)
        for stops in ("blocks", "colliders")[: 1 + has_colliders]:
            mesh = mesh_of(triangles_of(world, stops))
            for kind, make_rays in (("scattered", scattered_rays), ("camera", camera_rays)):
                title = f"{name[:14]:14} {stops:9} {kind:9}"
                ratios.append(compare(title, world, mesh, make_rays(world), stops))
    return int(not meets_goal("shaped rays", ratios, GOAL))


if __name__ == "__main__":
    sys.exit(main())
