"""Imports the libraries that only an extra installs, and words their errors."""

import contextlib
import importlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from pipelines.support.errors import FormatError, reading


class MissingExtraError(ImportError):
    """A call needs a library that is not installed. The message says how to get it."""


def scenes_library(name: str) -> ModuleType:
    """Imports a library of the extra `scenes`."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        message = f"this needs {error.name}; install it with pip install 'voxjax[scenes]'"
        raise MissingExtraError(message, name=error.name) from error


@contextlib.contextmanager
def reading_with(library: str, path: Path) -> Iterator[None]:
    """Names the file in any error. These libraries raise many kinds for a damaged one."""
    with reading(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*no geotransform")
        try:
            yield
        except (FormatError, MemoryError, PermissionError):
            raise
        except Exception as error:
            raise FormatError(
                f"{library} cannot read it: {error or type(error).__name__}"
            ) from error
