"""An e-mail, however broken, as the text and the header fields that count as evidence."""

import itertools
import re
from email.message import Message

import cython
from cython import Py_ssize_t

from streamnb.spam.decoding import as_bytes, as_text, header_text
from streamnb.spam.formats import format_of, shown_text
from streamnb.spam.headers import EVIDENCE, Head
from streamnb.spam.limits import LONGEST_TEXT, MOST_ENCLOSED, MOST_PARTS, TAIL, both_ends
from streamnb.spam.markup import read_html
from streamnb.spam.mime import flattened, parts_of, shortened
from streamnb.spam.origin import origin_of

MOST_LISTED = 16  # link hosts, and kinds of attachment

_LIST_NAME = re.compile(rb"<([!-;=?-~]{1,255}+)(?:>|$)")
# What other filters put in a subject: "[SPAM]", "***Possible spam 5.2***", "{Spam?}".
_VERDICT_TAG = re.compile(
    r"[\[({*][\[({*]{0,4} ?"  # a search skips ahead to a first set only if that is not repeated
    r"(?i:(?:possible |probable |suspected )?(?:spam|junk))\b[^\])}*]{0,12}[\])}*]{1,5}:?"
)


@cython.final
@cython.cclass
class Mail:
    """`texts` is what a person reads. `fields` holds header values, link hosts and attachments.
    `facts` are names with values that count whole, such as what the user's own server found."""

    texts = cython.declare(list, visibility="readonly")
    fields = cython.declare(dict, visibility="readonly")
    facts = cython.declare(list, visibility="readonly")
    _pages: list[str]
    _enclosed: list[bytes]

    def __init__(self, message: bytes | Message, authserv_id: str = "") -> None:
        self.texts, self.fields, self._pages, self._enclosed = [], {}, [], []
        head = self._add(flattened(message) if isinstance(message, Message) else message, True)
        self.facts = origin_of(head, authserv_id) if authserv_id else []
        # As words, a list's name would outvote the spam that the list carries.
        if listed_as := _LIST_NAME.findall(b"<" + head.last.get("list-id", b"")):
            self.facts.append(("list-id", listed_as.pop().decode().lower()))
        for enclosed in itertools.islice(self._enclosed, MOST_ENCLOSED):  # it grows meanwhile
            self._add(enclosed, False)
        if self._pages:
            self._add_pages()
        for name in ("link", "attachment"):
            if listed := self.fields.get(name):
                self.fields[name] = both_ends(list(dict.fromkeys(listed)), MOST_LISTED)

    @cython.cfunc
    def _add(self, raw: bytes, outermost: cython.bint) -> Head:
        """Returns the message's header."""
        raw = shortened(raw)
        head = Head(raw)
        parts = both_ends(parts_of(raw, head), MOST_PARTS)
        self._add_headers(head, parts[0][0].charset if parts else "", outermost)
        bodies = []
        start: Py_ssize_t
        stop: Py_ssize_t
        for layout, start, stop in parts:
            kind: str = layout.kind
            is_body = kind.startswith(("text/plain", "text/html", "multipart/"))
            if layout.attached or not is_body:
                self.fields.setdefault("attachment", []).append(f"{kind} {layout.extension}")
            if (form := format_of(layout)) is None:
                continue
            content = as_bytes(raw[start:stop], layout.encoding)
            if form == "mail":
                self._enclosed.append(content)
            elif form == "html":
                self._pages.append(as_text(content, layout.charset))
            else:
                bodies.append((as_text(content, layout.charset), form, layout.parameters))
        total = sum([len(text) for text, _, _ in bodies])
        self.texts += [shown_text(_share(text, total), form, more) for text, form, more in bodies]
        return head

    @cython.cfunc
    def _add_headers(self, head: Head, charset: str, outermost: cython.bint) -> None:
        last: dict = head.last
        if outermost:
            self.fields = {
                name: [header_text(value, charset)]
                for name, value in last.items()  # for Received, the hop nearest to the sender
                if name in EVIDENCE
            }
            if kind := self.fields.get("content-type"):
                kind[0] = kind[0].partition(";")[0]  # its parameters only say the same again
        if "subject" in last:
            # Of several, some mail programs show the first and some the last.
            for value in {head.first["subject"]: None, last["subject"]: None}:
                subject = _VERDICT_TAG.sub("", " ".join(header_text(value, charset).split()))
                self.texts.append(subject)
            if outermost:
                self.fields["subject"] = [subject]

    @cython.cfunc
    def _add_pages(self) -> None:
        total = sum(map(len, self._pages))
        for page in self._pages:
            text, hosts = read_html(_share(page, total))
            self.texts.append(text)
            self.fields.setdefault("link", []).extend(hosts)


@cython.cfunc
def _share(text: str, total: int) -> str:
    """Its share of the limit, where the texts together are too long."""
    if total <= LONGEST_TEXT:
        return text
    return both_ends(text, max(LONGEST_TEXT * len(text) // total, TAIL))
