"""What the reader of an HTML part sees."""

import re

import turbohtml

_ZERO = r"0(?![.\d]{0,9}[1-9])"
_HIDES_ALL = re.compile(rf"(?:^|;)\s*+(?:display\s*+:\s*+none|opacity\s*+:\s*+{_ZERO})", re.I)
# These are inherited, and layouts set them on a block only to set them again inside it.
_HIDES_OWN = re.compile(rf"visibility\s*+:\s*+hidden|font-size\s*+:\s*+(?:{_ZERO}|1p[xt])", re.I)
_HOST = re.compile(r"\s*+https?://([^/?#\s]*)", re.I)


def read_html(html: str) -> tuple[str, list[str]]:
    """The visible text, and the hosts that its links and images point to."""
    page = turbohtml.parse(html, positions=False).remove("[hidden]")
    for element in page.select("[style]"):
        style = element.attr("style") or ""
        if _HIDES_ALL.search(style):
            element.extract()
        elif _HIDES_OWN.search(style):
            for child in list(element):
                if isinstance(child, turbohtml.Text):
                    child.extract()
    targets = (link.attr("href") or link.attr("src") or "" for link in page.select("a,img"))
    hosts = [found[1] for target in dict.fromkeys(targets) if (found := _HOST.match(target))]
    # Laid out as tables, cells take longer, and the text of deeply nested ones is lost.
    for element in page.select("table,td,th,center,option"):
        element.tag = "div"
    return page.to_text(), hosts
