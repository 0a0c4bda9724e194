"""Tells users whose own package has the name of one of ours."""

import importlib.util
from pathlib import Path


def check_not_shadowed(package: str) -> None:
    """Raises `ImportError` if `import package` would find another one than voxjax's."""
    found, ours = importlib.util.find_spec(package), Path(__file__).parents[1] / package
    if found and found.origin and Path(found.origin).parent.resolve() != ours.resolve():
        raise ImportError(
            f"voxjax needs its own package {package!r}, but {found.origin} hides that; "
            "rename yours, or run Python from another folder"
        )
