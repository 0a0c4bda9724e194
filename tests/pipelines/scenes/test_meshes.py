import json
import re

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

import voxjax as vx
from tests.reference.scenes import touched_cells

FAR = np.array([476_800.0, 5_274_500, 800])


def centres_of(scene):
    return scene.from_world(scene.world.find(lambda block: not block.is_air) + 0.5)


def cells_of(scene, corner=(0, 0, 0)):
    cells = np.floor((centres_of(scene) - corner) / scene.voxel_size).astype(int)
    return set(map(tuple, cells.tolist()))


def box(size, middle=(0, 0, 0)):
    return trimesh.creation.box(size).apply_translation(middle)


@pytest.mark.parametrize("up", [None, "y"])
@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("spot.obj", "spot_surface"),
        ("dungeon.obj", "dungeon_surface"),
        ("truck.glb", "truck_surface"),
        ("spot.obj", "spot_inside"),
    ],
)
def test_a_real_mesh_has_open3ds_cells(measured, name, answer, up):
    grid = json.loads((measured / "meshes/answers.json").read_bytes())[name]
    solid = answer.endswith("inside")
    scene = vx.Scene.from_mesh(measured / "meshes" / name, grid["cell"], solid, grid["corner"], up)
    expected = np.argwhere(np.load(measured / "meshes/open3d_cells.npz")[answer])
    assert cells_of(scene, grid["corner"]) == set(map(tuple, expected.tolist()))
    assert scene.transform[:3, 1].argmax() == (1 if up or name.endswith("glb") else 2)


@pytest.mark.parametrize("up", "xyz")
@pytest.mark.parametrize("on_lattice", [False, True])
def test_any_triangle_marks_the_cells_that_no_axis_parts_from_it(up, on_lattice):
    random = np.random.default_rng(0)
    triangles = random.uniform(-6, 6, (90, 3, 3)) * random.choice([0.1, 1, 1], (90, 1, 3))
    triangles = np.round(2 * triangles) / 2 if on_lattice else triangles
    triangles[:10, 2] = triangles[:10, 1]  # lines
    triangles[:3, 0] = triangles[:3, 1]  # and points
    for triangle in triangles:
        assert cells_of(vx.Scene.from_mesh((triangle, [(0, 1, 2)]), 1, up=up)) == touched_cells(
            triangle
        )


def test_a_solid_counts_a_shared_edge_once_and_keeps_its_hollow():
    # Columns of centres run through the faces' diagonals, and whole sections lie inside.
    hollow = box((10, 10, 10), (5, 5, 5))
    scene = vx.Scene.from_mesh(box((200, 200, 200)) + hollow, 1, solid=True)
    assert scene.world.block_counts()[1] == 200**3 - 10**3
    assert scene.blocks_at([(5, 5, 5), (-5, 5, 5), (99.9, -100, 0), (100, 0, 0)]).tolist() == [
        0,
        1,
        1,
        0,
    ]
    assert_allclose(scene.bounds, [[-100] * 3, [100] * 3])


@pytest.mark.parametrize("suffix", [".stl", ".obj", ".ply", ".off", ".glb"])
def test_every_format_gives_the_same_solid(tmp_path, suffix):
    ball = trimesh.creation.icosphere(3, radius=2)
    ball.unmerge_vertices()
    ball.export(path := tmp_path / f"ball{suffix}")
    cells = vx.Scene.from_mesh(path, 0.1, solid=True).world.block_counts()[1]
    assert cells * 0.1**3 == pytest.approx(ball.volume, rel=2e-3)


def test_memory_follows_the_occupied_cells():
    scene = vx.Scene.from_mesh(box((1, 1, 1)) + box((1, 1, 1), (3e4, 3e4, 3e4)), 0.1)
    assert (
        len(vx.World.find(scene.world, "solid")) < 4000
        and scene.world.grid.blocks.cells.nbytes < 3e7
    )
    hit = scene.raycast((1, 1, 1), (1, 1.000001, 1.000002))
    assert hit.distance == pytest.approx(np.sqrt(3) * (3e4 - 1.6), abs=0.3)


TRIANGLE = np.eye(3), [(0, 1, 2)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((TRIANGLE, 0.1, True), "3 open edges.*solid=False"),
        ((TRIANGLE, 1e-6), r"1e-06 is too fine.*GB.*use \S+ or more"),
        ((TRIANGLE, 1e-12), "too fine.*cells across"),
        ((TRIANGLE, 0), "voxel_size must be one number above 0"),
        ((TRIANGLE, 1, False, None, "w"), "up must be"),
        ((TRIANGLE, 1, False, (0, np.nan, 0)), "corner must be one finite point"),
        (((np.eye(3), [(1, 2, 3)]), 1), "count 3 vertices from 0, not from 1 to 3"),
        (((np.eye(3), [(0, 1, 2, 0)]), 1), r"faces must be \[triangle, 3\]"),
        (((np.full((3, 3), np.nan), [(0, 1, 2)]), 1), "not finite"),
        ((box((0.1, 0.1, 0.1)), 1, True), "no cell of the size 1 is occupied"),
    ],
)
def test_what_cannot_be_a_scene_is_refused_with_the_remedy(arguments, words):
    with pytest.raises(ValueError, match=words):
        vx.Scene.from_mesh(*arguments)


@pytest.mark.parametrize("name", ["a.glb", "a.ply", "a.stl", "a.obj", "a.las", "a.tif"])
def test_a_damaged_file_is_named(tmp_path, name):
    (path := tmp_path / name).write_bytes(b"glTF ply LASF" + bytes(range(200)))
    make = {".las": vx.Scene.from_points, ".tif": lambda path, _: vx.Scene.from_heights(path)}
    with pytest.raises(ValueError, match=name):
        make.get(path.suffix, vx.Scene.from_mesh)(path, 1)
    with pytest.raises(vx.FormatError, match=r"open it as a vx\.Scene"):
        vx.World.open(path)


def test_a_scene_far_from_0_is_written_at_its_place(tmp_path):
    scene = vx.Scene.from_mesh(box((4, 6, 2), FAR + 0.25), 0.25, solid=True)
    low, high = np.add(FAR, [(-1.75, -2.75, -0.75), (2.25, 3.25, 1.25)])
    for suffix in (".ply", ".glb", ".gltf"):
        scene.export(path := tmp_path / f"out{suffix}")
        mesh = trimesh.load_scene(path).to_mesh()
        upright = np.sort(np.array([low, high])[:, [0, 2, 1]] * (1, 1, -1), axis=0)
        assert_allclose(
            mesh.bounds, [low, high] if suffix == ".ply" else upright, atol=1e-5, rtol=0
        )
        assert len(mesh.faces) == 12
        assert mesh.apply_translation(-mesh.bounds[0]).volume == pytest.approx(48)
        assert vx.Scene.from_mesh(path, 0.25, solid=True).world.block_counts()[1] == 48 * 64


def test_a_game_worlds_mesh_has_its_faces_merged_and_coloured(tmp_path):
    ids = np.random.default_rng(0).choice(3, (40, 9, 35), p=(0.3, 0.6, 0.1))
    colours = (200, 10, 20), (5, 90, 250)
    world = vx.World.from_array(
        ids, ["air", *(vx.Block(f"b{n}", colour=c) for n, c in enumerate(colours))], (-7, 30, 5)
    )
    world.export(tmp_path / "world.ply")
    mesh = trimesh.load(tmp_path / "world.ply", process=False)
    faces = sum(np.count_nonzero(np.diff(np.pad(ids > 0, 1), axis=axis)) for axis in range(3))
    assert mesh.area == pytest.approx(faces) and len(mesh.faces) < 1.6 * faces
    assert mesh.volume == pytest.approx(np.count_nonzero(ids))
    behind = world.blocks_at(np.floor(mesh.triangles_center - 0.1 * mesh.face_normals).astype(int))
    assert_array_equal(
        mesh.visual.vertex_colors[mesh.faces[:, 0], :3], np.array(colours)[behind - 1]
    )


def test_a_slab_is_half_a_block_and_water_hides_no_face(tmp_path):
    world = vx.World.from_array(
        [[[1, 0, 2, 3, 3]]], ["air", "oak_slab", "stone", "water"], rules="minecraft"
    )
    world.export(tmp_path / "world.glb")
    assert trimesh.load_scene(tmp_path / "world.glb").to_mesh().area == pytest.approx(4 + 6 + 9)
    with pytest.raises(ValueError, match="nothing to export"):
        world.export(tmp_path / "air.ply", box=((0, 0, 1), (1, 1, 2)))


@pytest.mark.parametrize("inverted", [False, True])
def test_a_solid_is_the_union_of_its_parts_less_their_hollows(inverted):
    hollow = box((2, 2, 2), (-2, 0, 0))
    if inverted:
        hollow.invert()
    parts = trimesh.Scene([box((8, 8, 8)), hollow, box((2, 2, 2), (20, 0, 0))])
    parts.add_geometry(box((8, 4, 4), (-4, 0, 0)), transform=np.diag([-1.0, 1, 1, 1]))
    scene = vx.Scene.from_mesh(parts, 0.5, solid=True)
    assert scene.world.block_counts()[1] / 8 == 8**3 - 2**3 + 2**3 + 4**3


def test_a_solid_whose_triangles_face_any_way_is_filled_by_parity():
    mesh = box((8, 8, 8)) + box((2, 2, 2))
    faces = np.random.default_rng(0).permuted(mesh.faces, axis=1)
    assert vx.Scene.from_mesh((mesh.vertices, faces), 1, solid=True).world.block_counts()[1] == 504


SQUARE = "v 0 0 {0}\nv 4 0 {0}\nv 4 4 {0}\nv 0 4 {0}\n"
TWO_SQUARES = SQUARE.format(0.5) + SQUARE.format(7.5) + "f 1 2 3 4\nf 5 6 7 8\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TWO_SQUARES.replace("\n", "\r\n"),
        TWO_SQUARES.replace(" ", "\t").replace("\n", " # a remark\n  "),
        TWO_SQUARES.replace("f 1 2", "vt 0 0\nusemtl é\nf 1/1 2//1 \\\n"),
        "".join(f"o part{z}\n{SQUARE.format(z)}f -4 -3 -2 -1\n" for z in (0.5, 7.5)),
    ],
)
def test_an_obj_file_as_tools_save_it_reads_like_a_clean_one(tmp_path, text):
    (path := tmp_path / "a.OBJ").write_bytes(text.encode())
    expected = {(x, y, z) for x in range(-1, 5) for y in range(-1, 5) for z in (0, 7)}
    assert cells_of(vx.Scene.from_mesh(path, 1)) == expected


@pytest.mark.parametrize("first", range(8))
@pytest.mark.parametrize("other_face", ["", "f 9 9 9\n"])
def test_a_concave_face_keeps_its_notch(tmp_path, first, other_face):
    outline = np.roll([(0, 0), (9, 0), (9, 9), (6, 9), (6, 3), (3, 3), (3, 9), (0, 9)], first, 0)
    vertices = "".join(f"v {x + 0.5} {y + 0.5} 0.5\n" for x, y in [*outline, (0, 0)])
    (path := tmp_path / "a.obj").write_text(f"{vertices}{other_face}f 1 2 3 4 5 6 7 8\n")
    expected = {(x, y, 0) for x, y in np.ndindex(10, 10) if not (3 < x < 6 and y > 3)}
    assert cells_of(vx.Scene.from_mesh(path, 1)) == expected


def write_polygons(path, vertices, faces):
    counted = [[len(face), *face] for face in faces]
    if path.suffix == ".obj":
        rows = [["v", *point] for point in vertices] + [["f", *np.add(face, 1)] for face in faces]
    elif path.suffix == ".off":
        rows = [["OFF"], [len(vertices), len(faces), 0], *vertices, *counted]
    else:
        header = ["ply", "format ascii 1.0", f"element vertex {len(vertices)}"]
        header += [f"property double {axis}" for axis in "xyz"]
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
        rows = [*([line] for line in header), ["end_header"], *vertices, *counted]
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


@pytest.mark.parametrize("suffix", [".obj", ".off", ".ply"])
@pytest.mark.parametrize("first", range(4))
@pytest.mark.parametrize("back", [None, (0, 3, 2, 1), (2, 1, 0, 3), (3, 2, 1, 0)])
def test_a_concave_quad_keeps_its_notch(tmp_path, suffix, first, back):
    dart = [(0.3, 0.4, 0.5), (9.6, 4.7, 0.5), (0.2, 9.3, 0.5), (7.1, 4.6, 0.5)]
    front = np.roll(range(4), first)
    faces = [front] if back is None else [front, front[list(back)]]
    write_polygons(path := tmp_path / f"a{suffix}", dart, faces)
    by_its_inner_diagonal = vx.Scene.from_mesh((dart, [(0, 1, 3), (1, 2, 3)]), 1)
    assert cells_of(vx.Scene.from_mesh(path, 1)) == cells_of(by_its_inner_diagonal)
    assert (2, 4, 0) not in cells_of(by_its_inner_diagonal)


def test_a_binary_stl_file_may_be_padded(tmp_path):
    (path := tmp_path / "a.stl").write_bytes(box((1, 1, 1)).export(file_type="stl") + b"\r\n")
    assert len(cells_of(vx.Scene.from_mesh(path, 1))) == 8


def test_a_gltf_file_finds_its_buffers_or_says_what_it_lacks(tmp_path):
    files = trimesh.exchange.gltf.export_gltf(box((1, 1, 1)), merge_buffers=True)
    text = files["model.gltf"].decode().replace("gltf_buffer.bin", "my%20data.bin")
    (path := tmp_path / "a.gltf").write_text(text)
    with pytest.raises(vx.FormatError, match="needs the file my%20data"):
        vx.Scene.from_mesh(path, 1)
    (tmp_path / "my data.bin").write_bytes(files["gltf_buffer.bin"])
    assert len(cells_of(vx.Scene.from_mesh(path, 1))) == 8
    for name in ("KHR_draco_mesh_compression", "EXT_meshopt_compression"):
        path.write_text(json.dumps(json.loads(text) | {"extensionsRequired": [name]}))
        with pytest.raises(vx.FormatError, match="it is compressed with"):
            vx.Scene.from_mesh(path, 1)
    path.write_text(re.sub(r'"mode": ?4', '"mode": 6', text))
    with pytest.raises(vx.FormatError, match="fans of triangles"):
        vx.Scene.from_mesh(path, 1)


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_a_ply_file_that_is_cut_short_is_refused(tmp_path, encoding):
    cloud = trimesh.PointCloud(np.arange(300.0).reshape(-1, 3))
    whole = cloud.export(file_type="ply", encoding=encoding)
    (path := tmp_path / "a.ply").write_bytes(whole[: whole.rindex(b"\n", 0, -600) + 1])
    with pytest.raises(vx.FormatError, match=r"a\.ply"):
        vx.Scene.from_points(path, 1)
