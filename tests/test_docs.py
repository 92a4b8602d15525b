"""The Python examples in the docs and the docstrings run, and the docs' links lead somewhere."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Those under a comment need a broker or another engine, and are run in tests/kafka.
EXAMPLE = re.compile(r"(?<! -->\n)^```python\n(.*?)^```", re.M | re.S)
SOURCES = sorted([*ROOT.glob("streamnb/**/*.py"), *ROOT.glob("consumers/**/*.py")])
DOCUMENTED = [path for path in SOURCES if ">>> " in path.read_text()]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for example in EXAMPLE.findall(page.read_text()):
        exec(compile(example, page.name, "exec"), names)


@pytest.mark.parametrize("path", DOCUMENTED, ids=lambda path: path.stem)
def test_docstring_examples_run(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
    module = importlib.import_module("streamnb." + name.removeprefix("streamnb."))
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings]
