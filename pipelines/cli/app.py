"""The `voxjax` command: its subcommands, and how their failures reach the user."""

import importlib
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.terminal import complain
from pipelines.support.errors import AssetWarning, DamageWarning, LossWarning, UnknownBlocksWarning
from pipelines.support.extras import MissingExtraError
from pipelines.support.version import __version__

BAD_INPUT = 2

_COMMANDS = {
    "demo": "Generate a world, light it, cast a million rays and draw a picture.",
    "info": "Describe a world, and the back ends that are installed.",
    "find": "List the cells of a block as CSV or Parquet.",
    "map": "Draw a world from above by its stored light, with a pixel for each block.",
    "learn": "Write a table of a mod's blocks, from the light that the game stored.",
    "raycast": "Cast a file of rays, and write a row for what each one hits.",
    "render": "Light a world and draw it.",
    "relight": "Relight a world and write it back, or check its light.",
    "convert": "Import a world into a zarr store, or export it as a .schem, .prefab.json or .vox.",
    "weapon": "Use a weapon on a dummy and print the timeline, or compare all weapons.",
    "bench": "Check every back end against a reference, and time rays, light, clips and rollouts.",
    "lighting": "Look at a saved world's light, or renew a store's.",
}


def make_app(arguments: Sequence[str]) -> typer.Typer:
    """Imports only the subcommand that is asked for, since each of them imports JAX."""
    app = typer.Typer(
        help="Exact, fast raycasts, collision and lighting for voxel worlds.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for name, summary in _COMMANDS.items():
        command = _load(name) if name in arguments[:2] else _listed_only
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, short_help=summary)(command)
    return app


def _load(name: str) -> Callable[..., None]:
    _keep_compiled_kernels()
    module = importlib.import_module(f"pipelines.cli.{name}")
    return getattr(module, name, None) or getattr(module, f"{name}_command", None) or module.app


def _listed_only() -> None:
    """Stands in the list of subcommands for one that is not to run."""


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"voxjax {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Takes the options that come before a subcommand."""


def main(arguments: list[str] | None = None) -> None:
    """Runs the command and exits."""
    arguments = sys.argv[1:] if arguments is None else arguments
    with warnings.catch_warnings():
        for category in (AssetWarning, DamageWarning, LossWarning, UnknownBlocksWarning):
            warnings.simplefilter("default", category)
        warnings.showwarning = _show_warning
        try:
            make_app(arguments)(arguments, prog_name="voxjax")
        except (ValueError, OSError, MemoryError, MissingExtraError) as error:
            complain("error", _describe(error))
            sys.exit(BAD_INPUT)


def _keep_compiled_kernels() -> None:
    """Spares later runs the compiles that take over a second, which are the portable kernels'."""
    import jax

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
