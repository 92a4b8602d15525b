"""What the reader of an HTML part sees.

It is read as a flat run of tags. Building the tree would repeat each unclosed formatting tag in
every later paragraph, which a sender can turn into seconds and gigabytes.
"""

import re
from typing import Any

import cython
from cython import Py_ssize_t
from turbohtml import TokenType, tokenize

# Any other tag may stand inside a word.
_BLOCK_NAMES = """address article aside blockquote body br button caption center dd div dl dt
figure footer form h1 h2 h3 h4 h5 h6 header hr img li main nav ol option p pre section table td th
tr ul"""
_BLOCKS = cython.declare(frozenset, frozenset(_BLOCK_NAMES.split()))
_EMPTY_NAMES = "area base br col hr img input link meta wbr"
_EMPTY = cython.declare(frozenset, frozenset(_EMPTY_NAMES.split()))
_UNSHOWN = cython.declare(frozenset, frozenset(("script", "style", "template", "title")))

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
    pieces: list[str | None] = []
    targets: dict[str, object] = {}
    hider: str = ""
    tag: str
    depth: Py_ssize_t = 0
    hidden_from: Py_ssize_t = 0
    hides_children: cython.bint = False
    quotes: Py_ssize_t = 0
    token: Any
    for token in tokenize(html):
        kind = token.type
        if kind is text:
            data = token.data
            pieces.append(data.replace("\n", " ") if quotes and data else data)
        elif kind is start_tag:
            tag = token.tag
            if tag in ("a", "img"):
                targets[token.attr("href" if tag == "a" else "src") or ""] = None
            if tag == "img" and (alt := token.attr("alt")) and not _hides_all(token, _style(token)):
                pieces.append(f" {' '.join(alt.split())}")
            if depth and hides_children:
                depth += tag == hider
            elif tag not in _EMPTY:
                style: str = _style(token)
                hides_children = tag in _UNSHOWN or _hides_all(token, style)
                hider, hidden_from = tag, len(pieces)
                depth = hides_children or bool(style and _HIDES_OWN.search(style))
            if tag == "blockquote":
                quotes += 1
                pieces.append("\n> ")
            elif tag in _BLOCKS:
                pieces.append(" ")
        elif kind is end_tag:
            tag = token.tag
            if tag == "blockquote" and quotes:
                quotes -= 1
                pieces.append(" " if quotes else "\n")
            elif tag in _BLOCKS:
                pieces.append(" ")
            if depth and tag == hider:
                depth -= 1
                if not depth:
                    del pieces[hidden_from:]
    hosts = [found[1] for target in targets if (found := _HOST.match(target))]
    return "".join(filter(None, pieces)), hosts


@cython.cfunc
def _style(token: Any) -> str:
    style = token.attr("style")
    return style.lower() if style else ""


@cython.cfunc
def _hides_all(token: Any, style: str) -> cython.bint:
    return token.attr("hidden") is not None or bool(style and _HIDES_ALL.search(style))
