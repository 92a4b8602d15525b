"""What the reader of an HTML part sees.

It is read as a flat run of tags. Building the tree would repeat each unclosed formatting tag in
every later paragraph, which a sender can turn into seconds and gigabytes.
"""

import re
from typing import Any

import cython
from cython import Py_ssize_t
from turbohtml import TokenType, tokenize

# What a tag does, as bits, because one lookup is faster than a test for each.
BLOCK = cython.declare(cython.int, 1)  # any other tag may stand inside a word
EMPTY = cython.declare(cython.int, 2)
UNSHOWN = cython.declare(cython.int, 4)
LINK = cython.declare(cython.int, 8)
IMAGE = cython.declare(cython.int, 16)
QUOTE = cython.declare(cython.int, 32)
_BLOCKS = """address article aside body button caption center dd div dl dt figure footer form h1 h2
h3 h4 h5 h6 header li main nav ol option p pre section table td th tr ul"""
_ROLES = cython.declare(
    dict,
    dict.fromkeys(_BLOCKS.split(), BLOCK)
    | dict.fromkeys(("area", "base", "col", "input", "link", "meta", "wbr"), EMPTY)
    | dict.fromkeys(("br", "hr"), BLOCK | EMPTY)
    | dict.fromkeys(("script", "style", "template", "title"), UNSHOWN)
    | {"a": LINK, "img": BLOCK | EMPTY | IMAGE, "blockquote": BLOCK | QUOTE},
)

_ZERO = r"0(?![.\d]{0,9}[1-9])"
_HIDES_ALL = re.compile(rf"(?:^|;)\s*+(?:display\s*+:\s*+none|opacity\s*+:\s*+{_ZERO})")
# These are inherited, and layouts set them on a block only to set them again inside it.
_HIDES_OWN = re.compile(rf"visibility\s*+:\s*+hidden|font-size\s*+:\s*+(?:{_ZERO}|1p[xt])")
_HOST = re.compile(r"\s*+https?://([^/?#\s]*)", re.I)


def read_html(html: str) -> tuple[str, list[str]]:
    """The visible text, and the hosts that its links and images point to.

    Text is dropped only when the hiding element is closed: one left open may have ended anywhere.
    A quotation becomes one line that starts with "> ".
    """
    text, start_tag, end_tag = TokenType.TEXT, TokenType.START_TAG, TokenType.END_TAG
    pieces: list[str] = []
    targets: dict[str, object] = {}
    hider: str = ""
    tag: str
    role: cython.int
    depth: Py_ssize_t = 0
    hidden_from: Py_ssize_t = 0
    hides_children: cython.bint = False
    quotes: Py_ssize_t = 0
    token: Any
    for token in tokenize(html):
        kind = token.type
        if kind is text:
            data: str = token.data
            pieces.append(data.replace("\n", " ") if quotes else data)
        elif kind is start_tag:
            tag = token.tag
            role = _ROLES.get(tag, 0)
            if role & (LINK | IMAGE):
                targets[token.attr("href" if role & LINK else "src") or ""] = None
            if role & IMAGE and (alt := token.attr("alt")) and not _hides_all(token, _style(token)):
                pieces.append(f" {' '.join(alt.split())}")
            if depth and hides_children:
                depth += tag == hider
            elif not role & EMPTY:
                style: str = _style(token)
                hides_children = role & UNSHOWN or _hides_all(token, style)
                hider, hidden_from = tag, len(pieces)
                depth = hides_children or bool(style and _HIDES_OWN.search(style))
            if role & QUOTE:
                quotes += 1
                pieces.append("\n> ")
            elif role & BLOCK:
                pieces.append(" ")
        elif kind is end_tag:
            tag = token.tag
            role = _ROLES.get(tag, 0)
            if role & QUOTE and quotes:
                quotes -= 1
                pieces.append(" " if quotes else "\n")
            elif role & BLOCK:
                pieces.append(" ")
            if depth and tag == hider:
                depth -= 1
                if not depth:
                    del pieces[hidden_from:]
    hosts = [found[1] for target in targets if (found := _HOST.match(target))]
    return "".join(pieces), hosts


@cython.cfunc
def _style(token: Any) -> str:
    style = token.attr("style")
    return style.lower() if style else ""


@cython.cfunc
def _hides_all(token: Any, style: str) -> cython.bint:
    return token.attr("hidden") is not None or bool(style and _HIDES_ALL.search(style))
