"""Logs on stderr: lines for a person at a terminal, JSON objects for everything else."""

import json
import logging
import sys
import time
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def printable(text: str) -> str:
    """On one line and without control codes, whatever names from a file or a topic it holds."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class Throttle:
    """Allows one warning of each kind a minute. The metrics count every case."""

    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def allows(self, kind: str) -> bool:
        now = time.monotonic()
        if now < self._quiet_until.get(kind, now):
            return False
        self._quiet_until[kind] = now + 60
        return True


class JsonFormatter(logging.Formatter):
    """One object a line. What a call passed as `extra` becomes fields of their own."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


class TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        clock = self.formatTime(record, "%H:%M:%S")
        return f"{clock} {record.levelname.lower():<7} {printable(record.message)}"


def configure_logging(format: str = "auto", level: str = "info") -> None:
    """`format` is "text", "json" or "auto". Other packages are heard from warnings up."""
    as_text = format == "text" or (format == "auto" and sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(TextFormatter() if as_text else JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("streamnb").setLevel(level.upper())
    # The worker says in one line what kafka-python repeats at every attempt to connect, and at
    # lower levels that client logs whole records.
    logging.getLogger("kafka").setLevel(logging.WARNING if level == "debug" else logging.CRITICAL)
