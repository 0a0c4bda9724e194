"""How a world shows itself in a notebook."""

import base64
import collections
import html

from pipelines.pictures.lit import has_light
from pipelines.pictures.views import scene
from pipelines.voxels.colours import shown_name, srgb_colours
from pipelines.world.world import World, view_of

_SIZE = (512, 320)
_MOST_LISTED = 6
_LONGEST_NAME = 60


def summary_html(world: World) -> str:
    picture = base64.b64encode(scene(world, size=_SIZE)._repr_jpeg_()).decode()
    rows = "".join(
        f'<tr><th style="text-align:left">{name}</th><td style="text-align:left">{value}</td></tr>'
        for name, value in _facts(world) + _commonest(world)
    )
    return (
        '<div style="display:flex;flex-wrap:wrap;gap:1em;align-items:flex-start">'
        f'<img alt="The world" src="data:image/jpeg;base64,{picture}"><table>{rows}</table></div>'
    )


def _facts(world: World) -> list[tuple[str, str]]:
    unknown = f", {len(world.unknown_blocks):,} names undefined" if world.unknown_blocks else ""
    return [
        ("World", f"{world.format}, {' x '.join(map(str, world.bounds.shape))} cells"),
        ("Bounds", f"{world.bounds.low} to {world.bounds.high}"),
        ("States", f"{len(world.blocks):,}{unknown}"),
        ("Light", _state_of_the_light(world)),
    ]


def _state_of_the_light(world: World) -> str:
    if view_of(world).is_light_current:
        return "fresh"
    return "stored or out of date" if has_light(world) else "none"


def _commonest(world: World) -> list[tuple[str, str]]:
    counts, colours = collections.Counter[str](), dict[str, str]()
    table = zip(
        world.blocks, world.block_counts().tolist(), srgb_colours(world.blocks), strict=False
    )
    for block, count, colour in table:
        if count and not block.is_air:
            counts[shown_name(block)] += count
            colours.setdefault(shown_name(block), colour.tobytes().hex())
    return [
        (f'<span style="color:#{colours[name]}">&#9632;</span> {_as_text(name)}', f"{count:,}")
        for name, count in counts.most_common(_MOST_LISTED)
    ]


def _as_text(name: str) -> str:
    """Notebooks also typeset what stands between dollar signs, unless it is in a code element."""
    printable = "".join(letter if letter.isprintable() else "\ufffd" for letter in name)
    return f"<code>{html.escape(printable[:_LONGEST_NAME])}</code>"
