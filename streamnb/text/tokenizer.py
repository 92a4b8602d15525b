"""Text to word counts, as a river transformer."""

from collections.abc import Hashable, Mapping
from typing import Any

from river import base

from streamnb.errors import about_feature
from streamnb.text.words import WordCounter

_counter = WordCounter()


class Tokenizer(base.Transformer):
    """Counts whole words in any script, normalised (NFKC) and case-folded.

    The count models do the same to a raw `str`, faster, so this is for pipelines that change or
    add to the counts. `on` names the feature that holds the text, when events are dicts.

    >>> Tokenizer().transform_one("Straße, STRASSE: ｗｉｎ 现金")
    {'strasse': 2, 'win': 1, '现': 1, '金': 1}
    """

    def __init__(self, on: Hashable | None = None) -> None:
        self.on = on

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT}

    def transform_one(self, x: str | Mapping[Any, Any]) -> dict[str, int]:
        if isinstance(x, str):
            return _counter.count(x)
        if self.on is None or not isinstance(x, Mapping):
            raise TypeError(f"Tokenizer takes a str, or with on= a dict, not a {type(x).__name__}")
        text = x.get(self.on)
        if isinstance(text, str):
            return _counter.count(text)
        if text is None or text != text:
            return {}
        raise TypeError(about_feature(self.on, f"must be text, not a {type(text).__name__}"))

    def transform_many(self, X: Any) -> Any:
        """A frame of counts for a series of texts; sparse, if it is a pandas series."""
        from streamnb import frames

        return frames.count_frame([self.transform_one(x) for x in frames.events(X)], like=X)
