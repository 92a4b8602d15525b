"""An e-mail, however broken, as the text and the header fields that count as evidence."""

import codecs
import contextlib
import itertools
import re
from email.message import Message

from fast_mail_parser import ParseError, PyLazyAttachment, parse_email

from streamnb.spam import parts
from streamnb.spam.limits import LONGEST_TEXT, TAIL, both_ends
from streamnb.spam.markup import read_html

# Who sent it, to whom, with what and by which way. The rest repeats these, or comes from mailing
# lists (which carry spam too) and from other filters. Model files know them by their place here.
HEADERS = (
    *("from", "to", "cc", "reply-to", "subject", "message-id"),
    *("content-type", "x-mailer", "user-agent", "received"),
)
_WANTED = frozenset(HEADERS)
MOST_LISTED = 16  # link hosts, and kinds of attachment
MOST_ENCLOSED = 3  # forwarded messages, side by side or one inside the other

# What other filters put in a subject: "[SPAM]", "***Possible spam 5.2***", "{Spam?}".
_VERDICT_TAG = re.compile(
    r"[\[({*]{1,5} ?(?:possible |probable |suspected )?(?:spam|junk)\b[^\])}*]{0,12}[\])}*]{1,5}:?",
    re.I,
)
# Windows-1252 as the parser has it, with the five bytes that Python's codec leaves out.
_WESTERN = codecs.charmap_build(
    "".join(bytes([b]).decode("cp1252", "ignore") or chr(b) for b in range(256))
)


class Mail:
    """`texts` is what a person reads. `fields` holds header values, link hosts and attachments."""

    def __init__(self, message: bytes | Message) -> None:
        self.texts: list[str] = []
        self.fields: dict[str, list[str]] = {}
        self._pages: list[str] = []
        self._enclosed: list[bytes] = []
        if isinstance(message, Message):
            self._add_parts(parts.of_message(message), outermost=True)
        else:
            self._add_message(message, outermost=True)
        for enclosed in itertools.islice(self._enclosed, MOST_ENCLOSED):  # it grows meanwhile
            self._add_message(enclosed, outermost=False)
        if self._pages:
            self._add_pages()
        for name in ("link", "attachment"):
            if listed := self.fields.get(name):
                self.fields[name] = both_ends(list(dict.fromkeys(listed)), MOST_LISTED)

    def _add_message(self, raw: bytes, outermost: bool) -> None:
        if not (parts.is_tame(raw) and self._add(raw, outermost, needs_content=True)):
            self._add_parts(parts.of_bytes(raw), outermost)

    def _add_parts(self, found: list[parts.Part], outermost: bool) -> None:
        for part in found:
            head, is_container = parts.tamed(part, _WANTED if outermost else ())
            if is_container:
                self._add(head, outermost)
                if len(found) == 1:  # its boundary is missing or wrong
                    self.texts.append(_as_text(part.body))
            elif not self._add(head + part.body, outermost):
                self._add(head + parts.mend_base64(part.body), outermost)
            outermost = False

    def _add(self, raw: bytes, outermost: bool, needs_content: bool = False) -> bool:
        """Adds all that the parser finds, or nothing."""
        try:
            mail = parse_email(raw, mode="lazy")
            attachments = mail.attachments
            contents = [(file.mimetype, file.content) for file in attachments if _is_readable(file)]
        except ParseError:
            return False
        plain, pages = mail.text_plain, mail.text_html
        if needs_content and not (plain or pages or attachments):
            return False
        if outermost:
            self._add_headers(mail.headers)
        self.texts += map(_as_utf8, plain)
        self._pages += map(_as_utf8, pages)
        for file in attachments:
            extension = file.filename.rpartition(".")[2] if "." in file.filename else ""
            self.fields.setdefault("attachment", []).append(f"{file.mimetype} {extension}")
        for kind, content in contents:
            if kind == "message/rfc822":
                self._enclosed.append(content)
            else:
                (self._pages if kind == "text/html" else self.texts).append(_as_text(content))
        return True

    def _add_headers(self, headers: dict[str, list[str]]) -> None:
        for name, values in headers.items():
            if (field := name.lower()) in _WANTED:
                self.fields[field] = values[-1:]  # for Received, the hop nearest to the sender
        if kind := self.fields.get("content-type"):
            kind[0] = kind[0].partition(";")[0]  # its parameters only say the same again
        if subject := self.fields.get("subject"):
            subject[0] = _VERDICT_TAG.sub("", subject[0])
            self.texts.append(subject[0])

    def _add_pages(self) -> None:
        total = sum(map(len, self._pages))
        for page in self._pages:
            share = max(LONGEST_TEXT * len(page) // max(total, 1), TAIL)
            text, hosts = read_html(both_ends(page, share))
            self.texts.append(text)
            self.fields.setdefault("link", []).extend(hosts)


def _is_readable(file: PyLazyAttachment) -> bool:
    # Mail programs show a part of a malformed type as plain text.
    return (
        file.mimetype in ("text/plain", "text/html", "message/rfc822") or "/" not in file.mimetype
    )


def _as_text(content: bytes) -> str:
    return both_ends(content, LONGEST_TEXT).decode(errors="replace")


def _as_utf8(text: str) -> str:
    """UTF-8 is often sent with no charset or a Western one. Nothing else passes for it."""
    if not text.isascii():
        with contextlib.suppress(UnicodeError):
            return codecs.charmap_encode(text, "strict", _WESTERN)[0].decode()
    return text
