"""The application: its commands, and what becomes of their errors."""

import atexit
import gc
import os
import re
import shlex
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import streamnb
from streamnb.consumers.cli.demo import demo
from streamnb.consumers.cli.evaluate import evaluate
from streamnb.consumers.cli.export import export
from streamnb.consumers.cli.groups import expand_groups
from streamnb.consumers.cli.inspect import inspect
from streamnb.consumers.cli.join import join
from streamnb.consumers.cli.predict import predict
from streamnb.consumers.cli.rebuild import rebuild
from streamnb.consumers.cli.run import run
from streamnb.consumers.cli.send import send
from streamnb.consumers.cli.serve import serve
from streamnb.consumers.cli.set import set_settings
from streamnb.consumers.cli.signals import unwinding_on_signal
from streamnb.consumers.cli.status import status
from streamnb.consumers.cli.tail import tail
from streamnb.consumers.cli.train import train
from streamnb.consumers.errors import NoLabelColumn, UserError
from streamnb.consumers.monitoring.logs import printable

# In the order that --help lists them.
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo,
    "serve": serve,
    # Kafka
    "run": run,
    "join": join,
    "set": set_settings,
    "status": status,
    "tail": tail,
    "send": send,
    "export": export,
    "rebuild": rebuild,
    # Files
    "evaluate": evaluate,
    "train": train,
    "predict": predict,
    "inspect": inspect,
}
_WRITE_FILES = (export, evaluate, train, predict)
# For a Service named streamnb-metrics, Kubernetes sets STREAMNB_METRICS_PORT to its address.
_SERVICE_LINK = re.compile(r"(tcp|udp|sctp)://([\d.]+|\[[\da-f:.]+\]):\d+", re.IGNORECASE)

app = typer.Typer(
    name="streamnb",
    help="Naive Bayes that learns one event at a time, from Kafka, requests or files.",
    epilog="Each option can also come from the environment: --min-count from STREAMNB_MIN_COUNT.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, command in COMMANDS.items():
    callback = expand_groups(command)
    if command in _WRITE_FILES:
        callback = unwinding_on_signal()(callback)
    app.command(name, context_settings={"auto_envvar_prefix": "STREAMNB"})(callback)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"streamnb {streamnb.__version__}")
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
    for variable, value in list(os.environ.items()):
        if variable.startswith("STREAMNB_") and _SERVICE_LINK.fullmatch(value):
            del os.environ[variable]
    if arguments is None and sys.argv[1:2] in (["evaluate"], ["train"], ["predict"], ["inspect"]):
        _start_quickly()
    try:
        app(arguments, prog_name="streamnb")
    except SystemExit:  # the usual end; the next line would import NumPy just to test it
        raise
    except (UserError, OSError, streamnb.ModelFileError) as error:
        print(f"error: {_describe(error)}", file=sys.stderr)
        if isinstance(error, NoLabelColumn) and error.likely:
            command, *rest = sys.argv[1:] if arguments is None else arguments
            words = ["streamnb", command, "--label-field", " ".join(error.likely.split()), *rest]
            print(f"Perhaps: {printable(shlex.join(words))}", file=sys.stderr)
        sys.exit(1)


def _start_quickly() -> None:
    """For a short process, idle BLAS threads and collections among imports are a real cost."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _describe(error: Exception) -> str:
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return printable(text)
