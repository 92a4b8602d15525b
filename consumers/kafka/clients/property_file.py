"""Client properties as Java and librdkafka write them: the file, and a JAAS entry in it."""

import codecs
import re
from pathlib import Path

import javaproperties

from streamnb.consumers.errors import WorkerError

# Only librdkafka has these, and to it a backslash is a character like any other.
_LITERAL = {"sasl.username", "sasl.password", "sasl.oauthbearer.client.secret"}

_OPTION = re.compile(r"""([\w.$-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s"';]+)\s*""")
_ENTRY = re.compile(
    rf"([\w.$]+)\s+(?i:required|requisite|sufficient|optional)\s*((?>{_OPTION.pattern})*);?"
)


def read_file(path: Path) -> dict[str, str]:
    try:
        entries = javaproperties.parse(_decode(path.read_bytes()))
        return {
            entry.key: _value(entry)
            for entry in entries
            if isinstance(entry, javaproperties.KeyValue)
        }
    except OSError as error:
        raise WorkerError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError:  # its text quotes the value
        raise WorkerError(
            f"{path} has a \\u that is no escape. Write a backslash as \\\\."
        ) from None


def read_jaas(entry: str) -> tuple[str, dict[str, str]]:
    """The login module's class, and its options."""
    if not (match := _ENTRY.fullmatch(entry)):
        raise WorkerError('sasl.jaas.config must be like: MODULE required NAME="VALUE" ...;')
    options = {
        name: re.sub(r"\\(.)", r"\1", value[1:-1]) if value[0] in "\"'" else value
        for name, value in _OPTION.findall(match[2])
    }
    return match[1], options


def _decode(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("latin-1")  # Java's own


def _value(entry: javaproperties.KeyValue) -> str:
    lines = entry.source.splitlines()
    match = re.fullmatch(r"\s*[\w.]+\s*=(.*)", lines[0])
    return match[1] if match and len(lines) == 1 and entry.key in _LITERAL else entry.value
