"""Pictures of worlds, and of what happens in them. None of these changes a world.

Those in perspective frame their subject by default. They take `eye`, `target`, `turn`,
`size=(800, 500)` and `field_of_view`, with angles in radians.
"""

from pipelines.pictures.camera import View
from pipelines.pictures.maps import light_slice, top_down
from pipelines.pictures.overlays import paths, rays, swing
from pipelines.pictures.picture import Picture
from pipelines.pictures.viewer import interactive
from pipelines.pictures.views import depth, normals, scene

__all__ = [
    "Picture",
    "View",
    "depth",
    "interactive",
    "light_slice",
    "normals",
    "paths",
    "rays",
    "scene",
    "swing",
    "top_down",
]
