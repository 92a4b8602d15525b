"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """With control codes spelled out, so that a terminal does not act on them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
