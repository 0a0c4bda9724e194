"""Exact, fast raycasts, collision and lighting for voxel worlds: `import voxjax as vx`.

Everything on the host is here, starting with `vx.World`. The pure functions for `jit`, `vmap`,
`scan` and `grad` are in `vx.kernels`.
"""

from voxjax._shadowing import check_not_shadowed

check_not_shadowed("jaxcore")
check_not_shadowed("pipelines")

import jaxcore as kernels  # noqa: E402
import pipelines  # noqa: E402
from pipelines import *  # noqa: E402, F403
from pipelines import __version__ as __version__  # noqa: E402

__all__ = ["kernels"]
__all__ += pipelines.__all__
