"""A finished picture."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pipelines.support.files import check_destination, replacing

_PNG = {"format": "PNG", "compress_level": 3}
_JPEG = {"format": "JPEG", "quality": 85, "subsampling": 0}  # thin lines keep their colour
_BY_SUFFIX = {".png": _PNG, ".jpg": _JPEG, ".jpeg": _JPEG}
SUFFIXES = tuple(_BY_SUFFIX)


class Picture:
    """It shows itself in a notebook.

    Attributes:
        pixels: `[row, column, 3]` sRGB bytes, with the top row first.
    """

    def __init__(self, pixels: NDArray[np.uint8]) -> None:
        self.pixels = pixels

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a PNG or a JPEG, as the name says.

        Args:
            path: It ends in `.png`, `.jpg` or `.jpeg`.
        """
        path = Path(path).expanduser()
        check_destination(path, SUFFIXES)
        with replacing(path) as file:
            self._write(file, _BY_SUFFIX[path.suffix.lower()])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pixels, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<Picture {self.pixels.shape[1]} x {self.pixels.shape[0]}>"

    def _repr_jpeg_(self) -> bytes:
        file = io.BytesIO()
        self._write(file, _JPEG)
        return file.getvalue()

    def _write(self, file: BinaryIO, options: Any) -> None:
        from PIL import Image

        Image.fromarray(self.pixels).save(file, **options)
