"""Knows by name the files that people bring and voxjax cannot open, and says what to do."""

from pathlib import Path

_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".tar.gz", ".tgz")
_BEDROCK_FILES = (".mcworld", ".mctemplate", ".mcstructure", ".mcpack", ".mcaddon", ".ldb")
_BEDROCK = (
    "it is from Minecraft's Bedrock edition, and voxjax reads Java's; convert it to a Java world "
    "first, for instance with Chunker or Amulet"
)
ROCKSDB = "this Hytale world is kept in RocksDB, and voxjax reads only worlds in region files"


MESH_SUFFIXES = (".obj", ".stl", ".off", ".glb", ".gltf", ".ply")
POINT_SUFFIXES = (".las", ".laz")
RASTER_SUFFIXES = (".tif", ".tiff", ".asc")
SCENE_SUFFIXES = (*MESH_SUFFIXES, *POINT_SUFFIXES, *RASTER_SUFFIXES)


def why_not_a_world(path: Path) -> str | None:
    """Returns what a path holds and what to do about it, if it is of a kind that is known."""
    name = path.name.lower()
    if path.is_file() and name.endswith(_ARCHIVES):
        return "it is an archive; unpack it, and give the world's folder"
    if name.endswith(_BEDROCK_FILES) or _is_bedrock_world(path):
        return _BEDROCK
    if name.endswith(".mcr") or any(path.glob("region/*.mcr")):
        return "it is in the McRegion format of Minecraft 1.1; open it in a newer game first"
    if name.endswith(SCENE_SUFFIXES):
        return "it is a mesh, a point cloud or a raster; open it as a vx.Scene"
    if name == "level.dat":
        return "it holds no blocks; give the folder that it lies in"
    return ROCKSDB if rocksdb_worlds(path) else None


def rocksdb_worlds(path: Path) -> list[Path]:
    """Lists the Hytale worlds at or below a path whose chunks are in a database."""
    patterns = ("db", "*/db", "worlds/*/db", "universe/worlds/*/db")
    worlds = {db.parent for pattern in patterns for db in path.glob(pattern) if db.is_dir()}
    return sorted(world for world in worlds if not (world / "level.dat").exists())


def _is_bedrock_world(path: Path) -> bool:
    return (path / "db").is_dir() and any(
        (path / name).is_file() for name in ("level.dat", "levelname.txt")
    )
