"""Meshes beside Open3D and scans beside OctoMap, on the real files, and how both calls grow."""

import functools
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import octomap
import open3d
import trimesh

import voxjax as vx
from benchmarks.timing import Contestant, best_seconds, grows_linearly, meets_goal

DATA = Path(os.environ.get("VOXJAX_DATA", Path(__file__).parents[2] / "shared/data")) / "measured"

Scans = list[tuple[np.ndarray, np.ndarray]]


def race(name: str, ours: Callable[[], object], peer: Callable[[], object]) -> float:
    made: list[object] = []  # so that freeing a result is not timed

    def contestant(make: Callable[[], object]) -> Contestant:
        def prepare() -> Callable[[], None]:
            made.clear()
            return lambda: made.append(make())

        return prepare

    seconds = best_seconds({"ours": contestant(ours), "peer": contestant(peer)})
    print(f"{name:12} {1e3 * seconds['ours']:6.1f} ms, and the peer {1e3 * seconds['peer']:.1f} ms")
    return seconds["peer"] / seconds["ours"]


def race_mesh(name: str, cell: float, corner: list[float], shape: list[int]) -> float:
    mesh = trimesh.load_scene(DATA / "meshes" / name).to_mesh()
    vertices, faces = np.array(mesh.vertices), np.array(mesh.faces)
    theirs = open3d.geometry.TriangleMesh(
        open3d.utility.Vector3dVector(vertices), open3d.utility.Vector3iVector(faces)
    )
    voxelise = open3d.geometry.VoxelGrid.create_from_triangle_mesh_within_bounds
    return race(
        name,
        lambda: vx.Scene.from_mesh((vertices, faces), cell, corner=corner),
        lambda: voxelise(theirs, cell, corner, np.add(corner, np.multiply(shape, cell))),
    )


def scan_cases() -> dict[str, tuple[Scans, float, float]]:
    folder = DATA / "scans"
    single = [(np.loadtxt(folder / "scan.dat.bz2"), np.array([0, 0, 0.4]))]
    target, source = (
        np.array(trimesh.load(folder / f"{name}.ply", process=False).vertices)
        for name in ("target", "source")
    )
    pose = np.loadtxt(folder / "T_target_source.txt")
    moved = source[source.any(axis=1)] @ pose[:3, :3].T + pose[:3, 3]
    pair = [(target[target.any(axis=1)], np.zeros(3)), (moved, pose[:3, 3].copy())]
    return {
        "single": (single, 0.1, np.inf),
        "single_10m": (single, 0.1, 10),
        "pair": (pair, 0.2, 30),
        "pair_x6": (6 * pair, 0.2, 30),
    }


def race_scans(name: str, scans: Scans, size: float, reach: float) -> float:
    def ours() -> vx.OccupancyMap:
        occupancy = vx.OccupancyMap(size)
        for points, origin in scans:
            occupancy.insert(points, origin, reach)
        return occupancy

    def peer() -> object:
        tree = octomap.OcTree(size)
        for points, origin in scans:
            tree.insertPointCloud(points, origin, -1 if reach == np.inf else reach)
        return tree

    return race(name, ours, peer)


def grows(make: Callable[[np.ndarray], object], rows: np.ndarray) -> bool:
    sizes = {"tenth": rows[: len(rows) // 10], "all": rows}
    contestants = {
        name: functools.partial(functools.partial, make, some) for name, some in sizes.items()
    }
    seconds = best_seconds(contestants, rounds=3)
    print(f"{len(rows):,} rows in {seconds['all']:.2f} s; ", end="")
    return grows_linearly(seconds["tenth"], seconds["all"])


def main() -> int:
    grids = json.loads((DATA / "meshes/answers.json").read_bytes())
    meshes = [
        race_mesh(name, grid["cell"], grid["corner"], grid["shape"]) for name, grid in grids.items()
    ]
    scans = [race_scans(name, *case) for name, case in scan_cases().items()]
    random = np.random.default_rng(0)
    points = random.uniform(0, (300, 300, 20), (3_000_000, 3))
    triangles = points[:600_000, None] + random.uniform(-0.5, 0.5, (600_000, 3, 3))

    def of_triangles(some: np.ndarray) -> vx.Scene:
        return vx.Scene.from_mesh((some, np.arange(3 * len(some)).reshape(-1, 3)), 0.5)

    met = [
        meets_goal("meshes beside Open3D", meshes, goal=1, floor=1),
        meets_goal("scans beside OctoMap", scans, goal=30, floor=30),
        grows(lambda some: vx.Scene.from_points(some, 0.5), points),
        grows(of_triangles, triangles),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
