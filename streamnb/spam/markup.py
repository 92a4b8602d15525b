"""What the reader of an HTML part sees."""

import re

import turbohtml

_INVISIBLE = re.compile(
    r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden|opacity\s*:\s*0(?![.\d]*[1-9]))", re.I
)
_UNREADABLE = re.compile(r"font-size\s*:\s*(?:0(?![.\d]*[1-9])|1p[xt])", re.I)
_HOST = re.compile(r"\s*https?://([^/?#\s]*)", re.I)
_MAY_HIDE = ",".join(f"[style*={word} i]" for word in ("none", "hidden", "opacity", "font-size"))


def read_html(html: str) -> tuple[str, list[str]]:
    """The visible text, and the hosts that its links and images point to."""
    page = turbohtml.parse(html, positions=False).remove("[hidden]")
    for element in page.select(_MAY_HIDE):
        style = element.attr("style") or ""
        # Layouts shrink the font of a whole block, then set it again inside.
        if _INVISIBLE.search(style) or (
            _UNREADABLE.search(style)
            and len(element) == 1
            and isinstance(element[0], turbohtml.Text)
        ):
            element.extract()
    targets = (link.attr("href") or link.attr("src") or "" for link in page.select("a,img"))
    hosts = [found[1] for target in dict.fromkeys(targets) if (found := _HOST.match(target))]
    return page.to_text(), hosts
