"""The blocks of docs/comments.md, run in their order on generated comments."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.files.samples import write_csv

pytestmark = pytest.mark.slow

GUIDE = (Path(__file__).parents[2] / "docs/comments.md").read_text()
ADDRESS = "http://127.0.0.1:8470"
PHRASES = {
    "spam": "check out,my channel,subscribe,free gift cards,visit my site,follow me,earn money",
    "ham": "love this,the chorus,so good,great song,still listening,the drums,best video ever",
}
FILLER = "and,wow,hey guys,please,thanks,today,really,my friends,lol,again,everyone,new"


def comments(count, seed=0):
    """As (id, text, links, label). Some borrow a phrase from the other class."""
    chance, phrases = random.Random(seed), {y: each.split(",") for y, each in PHRASES.items()}
    for number in range(count):
        label, other = chance.sample(list(phrases), 2)
        words = [chance.choice(phrases[label if chance.random() < 0.9 else other]) for _ in "abc"]
        words += chance.sample(FILLER.split(","), 2)
        links = int(chance.random() < (0.5 if label == "spam" else 0.1))
        yield f"{seed}-{number}", " ".join(chance.sample(words, 5)), links, label


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.M | re.S)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_guide_does_what_it_says(serve, tmp_path):
    write_csv(tmp_path / "comments.csv", ["id", "text", "links", "label"], comments(400))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(block):
        env = os.environ | {"PATH": path, "no_proxy": "*"}
        return subprocess.check_output(["sh", "-ec", block], cwd=tmp_path, env=env, text=True)

    train, start, *requests, rebuild = blocks("sh")
    run(train)
    assert start.split()[:2] == ["streamnb", "serve"]
    server = serve(*start.split()[2:], cwd=tmp_path)
    ask, raise_threshold, report, correct = (each.replace(ADDRESS, server.url) for each in requests)

    answer, (shown,) = json.loads(run(ask)), map(json.loads, blocks("json"))
    assert (answer.keys(), answer["model"].keys()) == (shown.keys(), shown["model"].keys())
    assert (answer["id"], answer["verdict"]) == (shown["id"], shown["verdict"])
    assert len(answer["reasons"]) == len(shown["reasons"])

    site = {}
    exec(blocks("python")[0].replace(ADDRESS, server.url), site)
    texts = ["love this, great song", "follow me, earn money", "Nothing that it knows"]
    assert [site["action_for"]({"text": text}) for text in texts] == ["show", "hide", "hold"]

    run(raise_threshold)
    assert server.get("/status")["settings"]["spam_threshold"] == 0.99

    def chance_of_spam():
        return server.post("/predict", json.loads(report.split("'")[1]))["probabilities"]["spam"]

    at_first = chance_of_spam()
    run(report * 2)
    assert (chance_of_spam() > at_first, server.get("/status")["learned"]) == (True, 401)
    run(correct)
    assert (chance_of_spam() < at_first, server.get("/status")["learned"]) == (True, 401)
    run(rebuild)
    server.wait_for_log("Switched to generation 1")
    assert (chance_of_spam(), server.get("/status")["learned"]) == (at_first, 400)

    server.stop()
    assert site["action_for"]({"text": texts[0]}) == "hold"
