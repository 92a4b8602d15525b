"""`streamnb set`"""

import sys
from typing import Annotated

import typer

from streamnb.consumers.cli.kafka_options import ConnectionOptions
from streamnb.consumers.cli.location_options import LocationOptions
from streamnb.consumers.cli.options import SettingOptions
from streamnb.consumers.errors import UserError


def set_settings(
    where: LocationOptions,
    kafka: ConnectionOptions,
    settings: SettingOptions,
    reset: Annotated[
        list[str] | None,
        typer.Option(metavar="SETTING", help="Return a setting to its initial value. Repeats."),
    ] = None,
) -> None:
    """Change settings on every worker and server, at once and with nothing learned again."""
    from streamnb.consumers.kafka import change_settings
    from streamnb.consumers.server.store import commands
    from streamnb.consumers.serving.settings import NAMES, THRESHOLD, class_of_threshold

    resettable = *NAMES, THRESHOLD
    changes: dict[str, str | None] = {}
    for name in reset or ():
        if not class_of_threshold(name) and (name := name.replace("-", "_")) not in resettable:
            raise UserError(f"--reset takes one of {', '.join(resettable)}, {THRESHOLD}.CLASS")
        changes[name] = None
    changes |= settings.given_settings()
    if not changes:
        raise UserError("name a setting to change, such as --alpha 0.5 or --min-count auto")
    if store := where.store_path(kafka):
        commands.change_settings(store, changes)
    else:
        change_settings(kafka.connection(), where.topics(), changes)
    for name, value in changes.items():
        print(f"{name} is now {value or 'at its initial value'}", file=sys.stderr)
