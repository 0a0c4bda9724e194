"""Results on standard output; progress, warnings and errors on standard error."""

import contextlib
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipelines.support.work import Progress


def one_line(text: object) -> str:
    """Escapes line breaks and control codes, which names from files may hold."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def complain(kind: str, message: object) -> None:
    print(f"voxjax: {kind}: {one_line(message)}", file=sys.stderr)


def report(result: Mapping[str, Any], lines: Mapping[str, object], as_json: bool) -> None:
    """Prints `result` for scripts, or else `lines` as labelled rows."""
    if as_json:
        print(json.dumps(result, indent=2))
        return
    width = max(map(len, lines))
    for label, value in lines.items():
        for place, row in enumerate(value if isinstance(value, list) else [value]):
            print(f"{'' if place else label:{width}}  {one_line(row)}")


def print_table(rows: Sequence[Sequence[str]], alignments: str) -> None:
    """Takes `<` or `>` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignments, widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())


@contextlib.contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """Shows a bar while the block runs, if there is a terminal to show it on."""
    import rich.console  # which takes as long as all else that `voxjax --help` needs
    import rich.progress

    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(
        console=console, transient=True, disable=not console.is_terminal
    ) as bars:
        task = bars.add_task(description, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
