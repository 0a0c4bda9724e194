"""Finds the assets in folders and zip files, and parses each when it is first needed."""

import functools
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from pipelines.formats.binary import check_inflated_size
from pipelines.formats.trees import parse_json
from pipelines.support.errors import FormatError, reading

# A wrong offset gives an OSError, and a name that is not UTF-8 a ValueError.
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError


class Asset:
    """One JSON file of a pack."""

    def __init__(self, place: str, read: Callable[[], bytes]) -> None:
        self.place = place
        self._read = read

    @property
    def name(self) -> str:
        """Its id, as the file's name spells it."""
        return PureWindowsPath(self.place).stem

    @functools.cached_property
    def tree(self) -> dict[str, Any]:
        with reading(self.place):
            return parse_json(self._read())


def find_assets(
    pack: Path, kinds: Iterable[str], what: str, other_kinds: Iterable[str] = ()
) -> dict[tuple[str, str], Asset]:
    """Returns a pack's assets by the folder of their kind and their id in lower case.

    The folders of `kinds` lie in `Server/Item`, and those of `other_kinds` in `Server`.
    """
    folders = "|".join([*(f"Item/{kind}" for kind in kinds), *other_kinds])
    pattern = re.compile(rf"(?:^|/)Server/(?P<kind>{folders})/(?:.*/)?(?P<id>[^/.][^/]*)\.json$")
    files = _folder_files(pack) if pack.is_dir() else _zip_files(pack)
    assets = {
        (match["kind"].removeprefix("Item/"), match["id"].lower()): asset
        for name, asset in files
        if (match := pattern.search(name))
    }
    if not assets:
        raise FormatError(f"{pack}: it has no {what} under Server/Item")
    return assets


def _folder_files(folder: Path) -> Iterator[tuple[str, Asset]]:
    for path in sorted(folder.rglob("*.json")):
        yield path.absolute().as_posix(), Asset(str(path), path.read_bytes)


def _zip_files(path: Path) -> Iterator[tuple[str, Asset]]:
    try:
        archive = zipfile.ZipFile(path)  # it closes with the last of its assets
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise FormatError(f"{path}: not an asset folder or a zip file") from error
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")
        yield name, Asset(f"{path}: {name}", functools.partial(_read_member, archive, member))


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    check_inflated_size(member.file_size)
    try:
        with archive.open(member) as file:
            return file.read(member.file_size + 1)
    except _DAMAGE as error:
        raise FormatError(f"it cannot be unpacked: {error}") from error
