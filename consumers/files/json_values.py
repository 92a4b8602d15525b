"""Cuts a JSON array, or a series of indented objects, into its values as the text comes in."""

import json
import re
from collections.abc import Iterator

import msgspec

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.formats.json_limits import refuse_structure

from .json import Payloads
from .sources import MAX_ROW_CHARS

_SPACE = re.compile(r"\s*")
_AFTER_ITEM = re.compile(r"\s*(?:,\s*|(\]))")
_NEXT_OBJECT = re.compile(r"\},\s*\{")
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])


def split_values(chunks: Iterator[str], name: str) -> Iterator[Payloads]:
    """Numbered from 1, since an array may well stand on a single line."""
    # Only the ends of the values are wanted, and an integer may be too long to convert.
    scan = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode
    text, number, in_array, is_last = "", 1, False, False
    while not is_last:
        parts, size = [text], 0
        while size <= len(text) and not is_last:  # doubling keeps a long value's cost linear
            chunk = next(chunks, None)
            is_last, size = chunk is None, size + len(chunk or "")
            parts.append(chunk or "")
        text, start, problem = "".join(parts), 0, "the array is not closed"
        values: list[bytes] = []
        try:
            while (start := _SPACE.match(text, start).end()) < len(text):  # type: ignore[union-attr]
                if text[start] == "[]"[in_array]:
                    start, in_array = start + 1, not in_array
                    continue
                if in_array and not values and (found := _whole_objects(text, start)):
                    values, start = found
                    continue
                end = following = scan(text, start)[1]
                if in_array:
                    if not (after := _AFTER_ITEM.match(text, end)):
                        problem = "neither , nor ] follows it"
                        break
                    following, in_array = after.end(), not after[1]
                values.append(text[start:end].encode())
                start = following
        except json.JSONDecodeError as error:
            problem = error.msg
        except RecursionError:
            problem, is_last = "it is nested too deeply", True
        if values:
            yield Payloads(range(number, number + len(values)), values)
        text, number = text[start:], number + len(values)
        if len(text) > MAX_ROW_CHARS or (is_last and (text or in_array)):
            reason = problem if is_last else f"{problem}, or over {MAX_ROW_CHARS:,} characters"
            raise UserError(f"{name}, item {number}: the JSON is broken or cut off: {reason}")
        if refusal := refuse_structure(text.encode()):
            raise UserError(f"{name}, item {number}: {refusal.detail}")


def _whole_objects(text: str, start: int) -> tuple[list[bytes], int] | None:
    """The usual case in one call: all items up to the last object, and where that starts."""
    end = len(text)
    while (end := text.rfind("},", start, end)) > 0:
        if following := _NEXT_OBJECT.match(text, end):
            try:
                items = _ITEMS.decode(f"[{text[start : end + 1]}]".encode())
            except msgspec.DecodeError, RecursionError:  # NaN, or a cut inside an item
                return None
            return list(map(bytes, items)), following.end() - 1
    return None
