"""What a file's first bytes say that it is."""

import re

from streamnb.consumers.errors import UserError

PARQUET = b"PAR1"
ZIP, OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_NOT_TEXT = {
    ZIP: "a ZIP archive, a workbook or a document",
    OFFICE: "an Office document",
    b"%PDF-": "a PDF document",
    b"{\\rtf": "an RTF document",
    b"Dovecot-LZ4": "mail in Dovecot's own LZ4 format, which `doveadm backup` can copy unpacked",
    b"ARROW1": "an Arrow file, which has to be saved as Parquet",
    b"Obj\x01": "an Avro file, which has to be saved as Parquet or JSON Lines",
    b"SQLite format 3\0": "an SQLite database, whose table has to be saved as CSV",
}
# The control characters that neither texts nor separators use: one random byte in thirteen.
_CONTROLS = bytes([0, *range(2, 9), *range(0x10, 0x1B)])
_JUDGED_BYTES = 4096
_OTHER_LAYOUTS = {
    "an ARFF file": r"(?i:@relation\s)",
    "in fastText's format": r"(?:[^\t]* )?__label__[^\s,;]+(?: [^\t]*)?$",
    "in libsvm's format": r"[-+\d.,]++(?:\s+qid:\d+)?(?:\s+\d+:[-+\d.eE]+)++\s*(?:#|$)",
    "HTML or XML": r"(?i:<\?xml|<!doctype html|<html|<table)\b",
}


def binary_kind(start: bytes) -> str | None:
    """What a file is, if it is not text."""
    for signature, kind in _NOT_TEXT.items():
        if start.startswith(signature):
            return kind
    start = start[:_JUDGED_BYTES]
    controls = len(start) - len(start.translate(None, _CONTROLS))
    return "binary data" if controls > max(2, len(start) / 50) else None


def refuse_other_layouts(name: str, lines: list[str]) -> None:
    """These would pass for a table, or for a message a line."""
    top = next((line for line in map(str.strip, lines) if line[:1] not in "#%"), "")
    for layout, pattern in _OTHER_LAYOUTS.items():
        if re.match(pattern, top[:_JUDGED_BYTES].rstrip()):
            raise UserError(
                f"{name} is {layout}, which is not read: save it as CSV or JSON Lines "
                "(--format overrules this)"
            )
