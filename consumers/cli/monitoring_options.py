"""The options for a worker's metrics, probes and logs."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streamnb.consumers.logs import configure_logging

if TYPE_CHECKING:
    from streamnb.consumers.monitoring import Monitor


def _option(help: str, **more: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Monitoring", **more)


@dataclass(frozen=True, kw_only=True)
class MonitoringOptions:
    metrics: Annotated[bool, _option("Serve /metrics, /healthz and /readyz.")] = True
    metrics_host: Annotated[str, _option("Where to serve them.", metavar="HOST")] = "127.0.0.1"
    metrics_port: Annotated[
        int | None,
        _option("By default the first free port from 9464.", metavar="PORT", min=0, max=65535),
    ] = None
    log_format: Annotated[
        Literal["auto", "text", "json"], _option("auto is text on a terminal, else JSON.")
    ] = "auto"
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], _option("The least that is logged.")
    ] = "info"

    @contextlib.contextmanager
    def monitor(self) -> Iterator["Monitor"]:
        """Sets up logging, and serves a monitor for the length of the block."""
        from streamnb.consumers.endpoints import endpoints
        from streamnb.consumers.monitoring import Monitor

        configure_logging(self.log_format, self.log_level)
        monitor = Monitor()
        with contextlib.ExitStack() as stack:
            if self.metrics:
                port = stack.enter_context(endpoints(monitor, self.metrics_host, self.metrics_port))
                host = f"[{self.metrics_host}]" if ":" in self.metrics_host else self.metrics_host
                url = f"http://{host}:{port}/metrics"
                logging.getLogger(__name__).info("Metrics at %s", url, extra={"port": port})
            yield monitor
