"""The `voxjax` command: its subcommands, and how their failures reach the user."""

import os
import sys
import warnings
from pathlib import Path
from typing import Annotated

import jax
import typer

from pipelines.cli import bench, convert, demo, info, lighting, raycast, relight, render, weapon
from pipelines.cli.terminal import complain
from pipelines.support.errors import AssetWarning, DamageWarning, UnknownBlocksWarning
from pipelines.support.version import __version__

BAD_INPUT = 2

app = typer.Typer(
    help="Exact, fast raycasts, collision and lighting for voxel worlds.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    info.info,
    raycast.raycast,
    render.render,
    relight.relight,
    convert.convert,
    weapon.weapon,
    bench.bench,
):
    app.command()(command)
app.add_typer(lighting.app, name="lighting")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"voxjax {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Takes the options that come before a subcommand."""


def main(arguments: list[str] | None = None) -> None:
    """Runs the command and exits."""
    _keep_compiled_kernels()
    with warnings.catch_warnings():
        for category in (AssetWarning, DamageWarning, UnknownBlocksWarning):
            warnings.simplefilter("default", category)
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="voxjax")
        except (ValueError, OSError, MemoryError) as error:
            complain("error", _describe(error))
            sys.exit(BAD_INPUT)


def _keep_compiled_kernels() -> None:
    """Spares later runs the compiles that take over a second, which are the portable kernels'."""
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(caches / "voxjax"))


def _show_warning(
    message: Warning | str, category: type[Warning], *_: object, **__: object
) -> None:
    advice = " (--blocks names the definitions)" if category is UnknownBlocksWarning else ""
    complain("warning", f"{message}{advice}")


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return (
            f"out of memory; --box loads a part of the world, and --tile-size less at once. {error}"
        )
    return str(error)
