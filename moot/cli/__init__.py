"""The `moot` command. Each command imports what it needs when it runs, so that help is quick."""

import sys
import warnings
from importlib import metadata
from typing import Annotated

import typer

from moot.cli import runs, train
from moot.cli.ask import ask
from moot.cli.flags import with_flags
from moot.cli.serve import serve
from moot.cli.terminal import fail, warn
from moot.errors import InputError, MootError
from moot.settings import (
    CmadSettings,
    CompareSettings,
    EvalSettings,
    GridSettings,
    MlcSettings,
    ReplaySettings,
    ServeSettings,
    Settings,
    TuneSettings,
)

app = typer.Typer(
    help="Multi-agent debate: ask a question, compare methods, tune a policy, and train.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(epilog="Put -- before a question that begins with a dash.")(with_flags(ask, Settings))
app.command("eval")(with_flags(runs.evaluate, EvalSettings))
app.command()(with_flags(runs.compare, CompareSettings))
app.command()(with_flags(runs.grid, GridSettings))
app.command()(with_flags(runs.replay, ReplaySettings, defaults=False))
app.command()(with_flags(train.tune, TuneSettings))
app.command()(runs.report)
app.command()(runs.export)
app.command()(with_flags(serve, ServeSettings))

trainers = typer.Typer(help="Train a strategy generator or a team.", no_args_is_help=True)
trainers.command()(with_flags(train.cmad, CmadSettings))
trainers.command()(with_flags(train.mlc, MlcSettings))
app.add_typer(trainers, name="train")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"moot {metadata.version('moot')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: warn(str(message))
    try:
        app(prog_name="moot")
    except MootError as error:
        fail(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        fail(str(error))
        sys.exit(1)
