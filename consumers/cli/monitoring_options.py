"""The options for a worker's metrics, probes and logs."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from streamnb.consumers.cli.groups import option
from streamnb.consumers.monitoring.logs import configure_logging

if TYPE_CHECKING:
    from streamnb.consumers.monitoring.monitor import Monitor

_option = partial(option, "Monitoring")


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    log_format: Annotated[
        Literal["auto", "text", "json"], _option(None, "auto is text on a terminal, else JSON.")
    ] = "auto"
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], _option(None, "The least that is logged.")
    ] = "info"

    def configure(self) -> None:
        configure_logging(self.log_format, self.log_level)


@dataclass(frozen=True, kw_only=True)
class MonitoringOptions(LogOptions):
    metrics: Annotated[bool, _option(None, "Serve /metrics, /healthz and /readyz.")] = True
    metrics_host: Annotated[str, _option("HOST", "Where to serve them.")] = "127.0.0.1"
    metrics_port: Annotated[
        int | None,
        _option("PORT", "By default the first free port from 9464.", min=0, max=65535),
    ] = None

    @contextlib.contextmanager
    def monitor(self) -> Iterator[Monitor]:
        """Sets up logging, and serves a monitor for the length of the block."""
        from streamnb.consumers.monitoring.endpoints import endpoints
        from streamnb.consumers.monitoring.monitor import Monitor

        self.configure()
        monitor = Monitor()
        with contextlib.ExitStack() as stack:
            if self.metrics:
                port = stack.enter_context(endpoints(monitor, self.metrics_host, self.metrics_port))
                host = f"[{self.metrics_host}]" if ":" in self.metrics_host else self.metrics_host
                url = f"http://{host}:{port}/metrics"
                logging.getLogger(__name__).info("Metrics at %s", url, extra={"port": port})
            yield monitor
