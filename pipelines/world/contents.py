"""What every source of worlds hands over, and how readers build their table of states."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from jaxcore import LightRules
from jaxcore.sections import UNLOADED
from pipelines.errors import FormatError
from pipelines.lighting.stored import StoredLight
from pipelines.world.block import Block
from pipelines.world.store import BlockStore

State = TypeVar("State", bound=Hashable)

MOST_STATES = UNLOADED


@dataclasses.dataclass
class Contents:
    """Everything that a `World` is made from."""

    store: BlockStore
    blocks: list[Block]
    rules: LightRules
    format: str
    calculation: str = "seamless"
    stored: StoredLight | None = None
    unknown: dict[int, str] = dataclasses.field(default_factory=dict)  # id to the undefined name


class StateTable(Generic[State]):
    """Numbers states in the order that a reader meets them. Every kind of air is id 0.

    Args:
        air: The block of id 0.
        define: Returns a state's block, and the name in it that has no definition, if any.
    """

    def __init__(self, air: Block, define: Callable[[State], tuple[Block, str | None]]) -> None:
        self.blocks = [air]
        self.unknown: dict[int, str] = {}
        self._define = define
        self._ids: dict[State, int] = {}

    def id_of(self, state: State) -> int:
        if state not in self._ids:
            self._ids[state] = self._add(*self._define(state))
        return self._ids[state]

    def _add(self, block: Block, unknown_name: str | None) -> int:
        if block.is_air:
            return 0
        if len(self.blocks) == MOST_STATES:
            raise FormatError(f"more than {MOST_STATES:,} block states; open a smaller box")
        if unknown_name is not None:
            self.unknown[len(self.blocks)] = unknown_name
        self.blocks.append(block)
        return len(self.blocks) - 1
