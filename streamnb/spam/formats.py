"""The kinds of part that a mail program shows, and the text in those that are not plain."""

import re

import cython

from streamnb.spam.mime import Layout

_BY_TYPE = {
    "text/plain": "plain",
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/enriched": "enriched",
    "text/richtext": "enriched",
    "text/calendar": "calendar",
    "application/ics": "calendar",
    "message/rfc822": "mail",
    "message/global": "mail",
}
_BY_EXTENSION = {"txt": "plain", "htm": "html", "html": "html", "ics": "calendar", "eml": "mail"}

_SAME_DEPTH = re.compile(r"^(>*+).*+(?:\n\1(?!>).*+)*+", re.M)
_ENRICHED_COMMAND = re.compile(r"<(<)|<param>[^<]*+|</?[a-z0-9-]{1,60}>", re.I)
_CALENDAR_FOLD = re.compile(r"\r?\n[ \t]")
_CALENDAR_TEXT = re.compile(
    r'^(?:summary|description|location|comment)(?:;(?:[^":\n]|"[^"\n]*+")*+)?:(.*+)', re.I | re.M
)


def format_of(layout: Layout) -> str | None:
    """None for a part whose body is not read."""
    if found := _BY_TYPE.get(layout.kind) or _BY_EXTENSION.get(layout.extension.lower()):
        return found
    family, slash, _ = layout.kind.partition("/")
    # Mail programs show an unknown kind of text, or a malformed type, as plain text.
    shown = not slash or family == "multipart" or (family == "text" and not layout.attached)
    return "plain" if shown else None


def shown_text(text: str, form: str, parameters: dict[str, str]) -> str:
    if form == "enriched":
        return _ENRICHED_COMMAND.sub(r"\1", text)
    if form == "calendar":
        values = _CALENDAR_TEXT.findall(_CALENDAR_FOLD.sub("", text))
        return re.sub(r"\\(?:[nN]|(.))", lambda escape: escape[1] or "\n", "\n".join(values))
    spaces_dropped: cython.bint = parameters.get("delsp", "").lower() == "yes"
    if spaces_dropped and parameters.get("format", "").lower() == "flowed":
        return _SAME_DEPTH.sub(_unflowed, text.replace("\r\n", "\n"))
    return text


def _unflowed(lines: re.Match[str]) -> str:
    """A space at the end of a line joins it to the next, which may start with a space as well."""
    soft_break = f" \n{lines[1]}"
    return lines[0].replace(f"\n{lines[1]} ", f"\n{lines[1]}").replace(soft_break, "")
