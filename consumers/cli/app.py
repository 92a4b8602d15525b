"""The application: its commands, and what becomes of their errors."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from streamnb.consumers.cli.groups import expand_groups
from streamnb.consumers.errors import UserError

# In the order that --help lists them.
COMMANDS: dict[str, Callable[..., None]] = {
    # Trying it out
    # Kafka
    # Files
}

app = typer.Typer(
    name="streamnb",
    help="Naive Bayes that learns one event at a time, from Kafka or from files.",
    epilog="Each option can also come from the environment: --min-count from STREAMNB_MIN_COUNT.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, command in COMMANDS.items():
    app.command(name, context_settings={"auto_envvar_prefix": "STREAMNB"})(expand_groups(command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"streamnb {version('streamnb')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Runs a command and exits. What the user can put right is reported in one line."""
    try:
        app(arguments, prog_name="streamnb")
    except Exception as error:
        from streamnb.snapshot import ModelFileError

        if not isinstance(error, UserError | ModelFileError | OSError):
            raise
        print(f"error: {_describe(error)}", file=sys.stderr)
        sys.exit(1)


def _describe(error: Exception) -> str:
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # Names from a file or a topic must not reach the terminal as control codes.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
