"""The host side of voxjax: worlds, their files, and the calls that feed the kernels."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

from pipelines.support.version import __version__ as __version__

# A user's own folder of this name, without an __init__.py, would otherwise be hidden by ours.
__path__ = pkgutil.extend_path(__path__, __name__)

if TYPE_CHECKING:
    from pipelines.public import *  # noqa: F403
    from pipelines.public import __all__ as __all__
else:
    # The names are imported on first use, so that `voxjax --help` need not wait for JAX.

    def __getattr__(name: str) -> object:
        public = importlib.import_module("pipelines.public")
        globals().update({each: getattr(public, each) for each in ["__all__", *public.__all__]})
        if name not in globals():
            raise AttributeError(f"module 'pipelines' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
