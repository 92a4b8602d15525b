"""The `streamnb` command, one subcommand a file."""

from streamnb.consumers.cli.app import main

__all__ = ["main"]
