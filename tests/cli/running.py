import json
from typing import NamedTuple

import pytest

from streamnb.consumers.cli import main
from tests.files.samples import write_shop, write_texts


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def records(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.split("\n")[:-1]]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder that holds texts.csv and shop.csv."""
    monkeypatch.chdir(tmp_path)
    write_texts(tmp_path / "texts.csv")
    write_shop(tmp_path / "shop.csv")

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, more)])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
