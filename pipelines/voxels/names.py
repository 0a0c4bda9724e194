"""Gives each state of a table a name of its own."""

import threading
from collections.abc import Sequence

from pipelines.voxels.block import Block


class BlockNames:
    """Names the states of a table that only ever grows. Any thread may use it.

    A state is named as `str` shows it. If an earlier one has that name, its fluid, rotation and
    filler are added in braces, and failing that its id.

    Attributes:
        ids: By name.
    """

    def __init__(self) -> None:
        self._names, self.ids = [""], {"": 0}  # id 0 is a miss
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return BlockNames, ()

    def of(self, blocks: Sequence[Block]) -> Sequence[str]:
        """Returns the name of each id, as one list that grows with the table."""
        if len(self._names) < len(blocks):
            with self._lock:
                for block_id in range(len(self._names), len(blocks)):
                    self._names.append(self._new_name(blocks[block_id], block_id))
        return self._names

    def _new_name(self, block: Block, block_id: int) -> str:
        is_fluid = block.empty and not block.properties
        name = block.fluid if is_fluid and block.fluid else str(block)
        for candidate in (name, name + _details_of(block)):
            if self.ids.setdefault(candidate, block_id) == block_id:
                return candidate
        while self.ids.setdefault(name := f"{name}#{block_id}", block_id) != block_id:
            pass  # a user's own block has even that name
        return name


def block_names(blocks: Sequence[Block]) -> tuple[str, ...]:
    """Returns a distinct name for each id. Id 0, which is a miss, has the empty one."""
    return tuple(BlockNames().of(blocks))


def _details_of(block: Block) -> str:
    details = {
        "fluid": None if block.empty else block.fluid,
        "rotation": block.rotation,
        "filler": any(block.filler) and " ".join(map(str, block.filler)),
    }
    listed = ",".join(f"{key}={value}" for key, value in details.items() if value)
    return f"{{{listed}}}" if listed else ""
