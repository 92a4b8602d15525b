"""Finds the files in a folder: tables, or messages and the subfolders that are their classes."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from streamnb.consumers.errors import UserError

from .readers import TABLE_SUFFIXES
from .sources import InputFile

_MAILDIR = ("cur", "new", "tmp")
_UNWANTED_MAIL = re.compile(
    r"(?:.*\.)?(?:junk(?: e-?mail)?|spam|bulk(?: mail)?|trash|deleted(?: items| messages)?)"
    r"(?:\.mbox|\.sbd)?",
    re.I,
)


def tables_in(path: Path) -> list[Path]:
    """A file itself, or the tables in a folder and in its partitions, such as `year=2026`."""
    if not path.is_dir():
        return [path]
    if (path / "_delta_log").is_dir():
        raise UserError(f"{path} is a Delta table, whose files hold deleted rows too: export it")
    tables = []
    for child in sorted(path.iterdir()):
        if child.name.startswith((".", "~$")):  # Excel's lock files
            continue
        if child.is_dir() and "=" in child.name:
            tables += [each for each in tables_in(child) if InputFile(each).suffix == ".parquet"]
        elif InputFile(child).suffix in TABLE_SUFFIXES:
            tables += tables_in(child)
    return tables


def is_maildir(path: Path) -> bool:
    cur, new, tmp = ((path / name).is_dir() for name in _MAILDIR)
    return cur or (new and tmp)


def class_folders(path: Path) -> dict[str, Path]:
    """The subfolders by name, where a folder holds one for each class."""
    if not path.is_dir() or is_maildir(path):
        return {}
    folders = sorted(child for child in path.iterdir() if child.is_dir())
    visible = {folder.name: folder for folder in folders if not folder.name.startswith(".")}
    return visible if len(visible) > 1 else {}


class MessageFiles:
    """The files under a path in order of name, without hidden ones and a Maildir's bookkeeping.

    `named` holds the resolved paths of all inputs, each of which is read on its own.
    """

    def __init__(self, path: Path, label: str | None, named: Collection[Path]) -> None:
        self.path, self.label, self._named = path, label, named
        #: The mail folders inside it that are not read.
        self.passed_over: list[Path] = []
        #: Each with whether it stands in a Maildir, and so is mail whatever it looks like.
        self.files = list(self._walk(path, path.name in _MAILDIR and is_maildir(path.parent)))

    def _walk(self, path: Path, in_maildir: bool) -> Iterator[tuple[Path, bool]]:
        if not path.is_dir():
            yield path, in_maildir
            return
        maildir, resolved = is_maildir(path), path.resolve()
        for child in sorted(path.iterdir()):
            name = child.name
            if resolved / name in self._named or (maildir and name == "tmp"):
                continue
            if maildir and name in _MAILDIR:
                yield from self._walk(child, True)
            elif maildir or name.startswith("."):
                self.passed_over += [child] * (is_maildir(child) or (maildir and child.is_dir()))
            elif self.label == "ham" and _UNWANTED_MAIL.fullmatch(name):
                self.passed_over.append(child)
            elif not name.endswith(".msf"):  # Thunderbird's index of an mbox
                yield from self._walk(child, in_maildir)
