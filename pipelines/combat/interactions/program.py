"""Compiles interactions to a flat list of operations with jumps."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from pipelines.combat.interactions.keys import Reference

if TYPE_CHECKING:
    from pipelines.combat.interactions.steps.base import Step

_DEEPEST_INLINING = 32


class Run(NamedTuple):
    """Runs a step, and goes to the label that it chooses, or else on to the next operation."""

    step: "Step"
    labels: list[int]

    def __str__(self) -> str:
        return " ".join([str(self.step), *(["->", *map(str, self.labels)] if self.labels else [])])


class Jump(NamedTuple):
    target: int

    def __str__(self) -> str:
        return f"jump {self.target}"


class Call(NamedTuple):
    """Runs an interaction that is not written out here, because it recurs or is missing."""

    reference: Reference

    def __str__(self) -> str:
        return f"call {self.reference.target or self.reference.given}"


Operation = Run | Jump | Call
Program = Sequence[Operation]


def compile_program(references: Sequence[Reference]) -> Program:
    """Lays some steps and all their branches out as one program.

    A step is followed by a jump to its end, and then by each branch with such a jump.
    """
    operations: list[Operation] = []
    written: set[Step] = set()

    def write(reference: Reference, depth: int) -> None:
        step = reference.target
        if step is None or step in written or depth > _DEEPEST_INLINING:
            operations.append(Call(reference))
            return
        written.add(step)
        labels: list[int] = []
        operations.append(Run(step, labels))
        for part in step.sequence:
            write(part, depth + 1)
        jumps, starts = [], []
        for branch in step.branches:
            if branch:
                jumps.append(len(operations))
                operations.append(Jump(0))
            starts.append(len(operations) if branch else None)
            if branch:
                write(branch, depth + 1)
        end = len(operations)
        labels += [end if start is None else start for start in starts] if jumps else []
        for place in jumps:
            operations[place] = Jump(end)

    for reference in references:
        write(reference, 0)
    return operations
