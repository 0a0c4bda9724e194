"""The `lighting` commands, as a server's console or a shell gives them."""

from typing import TYPE_CHECKING

from jaxcore.sections import SIDE
from pipelines.lighting.calculations import CALCULATIONS

if TYPE_CHECKING:
    from pipelines.lighting.manager import LightingInfo, LightingManager

_USAGE = (
    f"lighting calculation {'|'.join(CALCULATIONS)}, lighting invalidate [--one X Y Z] "
    "or lighting info [--detail]"
)


def run(manager: "LightingManager", line: str) -> str:
    words = line.strip().removeprefix("/").split()
    match words[1:] if words[:1] == ["lighting"] else words:
        case ["calculation", name]:
            manager.calculation = name.lower()
            return f"the calculation is {manager.calculation.name}"
        case ["invalidate"]:
            manager.invalidate_all()
            return f"invalidated all {manager.info().sections:,} sections"
        case ["invalidate", "--one", x, y, z]:
            return _invalidate_one(manager, (x, y, z))
        case ["info"] | ["info", "--detail"]:
            rows = describe(manager.info(), detail="--detail" in words)
            return "\n".join(f"{label}: {value}" for label, value in rows.items())
    raise ValueError(f"{line!r} is not a command; give {_USAGE}")


def describe(info: "LightingInfo", detail: bool) -> dict[str, str]:
    counts = {"queue size": info.queue_size}
    if detail:
        counts |= {
            "waiting for a neighbour": info.waiting,
            "sections": info.sections,
            "with local light": info.with_local_light,
            "with global light": info.with_global_light,
        }
    return {"calculation": info.calculation} | {label: f"{n:,}" for label, n in counts.items()}


def _invalidate_one(manager: "LightingManager", words: tuple[str, ...]) -> str:
    try:
        cell = tuple(map(int, words))
    except ValueError:
        raise ValueError(
            f"--one takes a block's three whole numbers, not {' '.join(words)}"
        ) from None
    section = tuple(part // SIDE for part in cell)
    if section not in manager._state.store.slots:
        raise ValueError(f"the block {cell} is in section {section}, which is not loaded")
    manager.invalidate_section(section)
    return f"invalidated section {section}"
