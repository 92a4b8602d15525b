"""A server without Kafka: what its store keeps, and the commands that work on it."""

import contextlib
import http.client
import itertools
import random
import resource
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import streamnb
from streamnb.consumers.errors import UserError
from streamnb.consumers.kafka import RebuildOptions
from streamnb.consumers.server.store import commands
from tests.kafka.processes import wait_for
from tests.kafka.stream import assert_learned_once, make_labels, times_learned
from tests.server.running import exchange

pytestmark = pytest.mark.slow

MULTINOMIAL = "--model", "multinomial"


def exported(cli, *flags):
    assert cli("export -o exported.model", *flags).status == 0
    return streamnb.load("exported.model")


def flipped(count):
    flip = {"spam": "ham", "ham": "spam"}
    return [row | {"label": flip[row["label"]]} for row in make_labels(count, first=10**6)]


def test_no_acknowledged_label_is_lost_or_doubled_in_twenty_kills(serve, cli):
    rng, numbers, acknowledged, in_doubt = random.Random(1), itertools.count(), [], []

    def teach(server, size):
        with server.connect() as connection:
            while True:
                rows = [make_labels(1, next(numbers))[0] for _ in range(size)]
                try:
                    status, _ = exchange(connection, "POST", "/learn", rows)
                except OSError, http.client.HTTPException:
                    return in_doubt.append(rows)
                assert status == 200
                acknowledged.extend(rows)

    for _ in range(20):
        server, goal = serve(*MULTINOMIAL, "--snapshot-interval", 0.1), len(acknowledged) + 50
        with ThreadPoolExecutor(4) as pool:
            clients = [pool.submit(teach, server, size) for size in (1, 1, 3, 20)]
            try:
                wait_for(lambda goal=goal: len(acknowledged) > goal, "labels", pause=0.005)
                time.sleep(rng.random() / 2)
            finally:
                server.kill()
        for client in clients:
            client.result()
    model = exported(cli)
    assert set(times_learned(model, acknowledged)) == {1}
    counts = [set(times_learned(model, rows)) for rows in in_doubt]
    assert all(each in ({0}, {1}) for each in counts)  # a request is there whole or not at all
    learned = [
        row for rows, each in zip(in_doubt, counts, strict=True) for row in rows if 1 in each
    ]
    assert_learned_once(model, acknowledged + learned)
    assert 0 < cli("status --json").json["snapshot"]["learned"] <= model.n_learned


def test_a_restart_keeps_settings_and_a_stop_leaves_one_private_file(serve, cli, tmp_path):
    server = serve()
    server.post("/learn", make_labels(50))
    server.patch("/settings", {"alpha": 0.5})
    before = server.post("/predict", {"text": "w1 w2"})
    server.kill()
    server = serve()
    assert server.post("/predict", {"text": "w1 w2"}) == before
    over_http, by_command = server.get("/status"), cli("status --json").json
    for status in over_http, by_command:
        del status["snapshot"]["age_seconds"], status["traffic"]
    assert over_http == by_command
    server.stop()
    assert cli("status --json").json["snapshot"]["learned"] == 50
    assert not list(tmp_path.glob("*-wal"))
    assert Path("streamnb.db").stat().st_mode & 0o777 == 0o600


def test_a_second_server_is_refused_by_any_path(serve, tmp_path):
    first = serve()
    (tmp_path / "link.db").symlink_to(tmp_path / "streamnb.db")
    assert "Another server is using" in serve("--store", tmp_path / "link.db", ready=False).error()
    first.post("/learn", make_labels(1))


def test_options_for_another_model_are_refused(serve):
    serve().stop()
    assert "the stored model is spam, not multinomial" in serve(*MULTINOMIAL, ready=False).error()
    assert "started with --text-field text" in serve("--text-field", "body", ready=False).error()


def test_a_full_disk_gives_an_error_and_loses_nothing(serve, cli):
    server, acknowledged = serve(*MULTINOMIAL, "--snapshot-interval", 0.1), []
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (400_000, unlimited))
    for first in itertools.count(0, 500):
        status, answer = server.request("POST", "/learn", rows := make_labels(500, first))
        if status != 200:
            break
        acknowledged += rows
    assert (status, answer["reason"]) == (503, "unavailable")
    assert "streamnb.db" in answer["error"]
    assert server.post("/predict", {"text": "w1"})["model"]["learned"] == len(acknowledged) > 0
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    server.post("/learn", rows)
    server.kill()
    assert_learned_once(exported(cli), acknowledged + rows)


def test_set_reaches_a_running_server_and_a_bad_value_changes_nothing(serve, cli):
    server = serve()
    assert "Nothing was changed" in cli("set --alpha 2 --min-count -1").err
    assert cli("set --min-count 3").status == 0
    wait_for(lambda: server.get("/settings")["min_count"] == 3, "the setting")
    assert server.get("/settings")["alpha"] == 0.05


def test_a_rebuild_takes_out_wrong_labels_while_the_server_answers(serve, cli):
    server, labels = serve(*MULTINOMIAL, "--snapshot-interval", 0.1), make_labels(600)
    for rows in labels[:200], flipped(100), labels[200:300]:
        server.post("/learn", rows)
    report = cli("rebuild --without 0:200-299 --dry-run --json").json
    assert (report["before"]["learned"], report["after"]["learned"]) == (400, 300)
    assert cli("status --json").json["generation"] == 0
    with ThreadPoolExecutor(1) as pool:
        meanwhile = pool.submit(lambda: [server.post("/learn", row) for row in labels[300:]])
        assert cli("rebuild --without 0:200-299").status == 0
        meanwhile.result()
    server.wait_for_log("Switched to generation 1")
    wait_for(lambda: server.get("/status")["learned"] == 600, "the new model")
    assert_learned_once(exported(cli), labels)

    assert cli("rebuild --model complement --text-field body").status == 0
    wait_for(lambda: server.request("POST", "/predict", {"body": "w1"})[0] == 200, "the new field")
    server.kill()
    assert serve(*MULTINOMIAL).get("/status")["model"] == "complement"
    assert_learned_once(exported(cli), labels, streamnb.ComplementNB())


def test_a_rebuild_by_id_erases_the_message_from_every_file(serve, cli, tmp_path):
    server, labels = serve(*MULTINOMIAL, "--snapshot-interval", 0.1), make_labels(200)
    secret = {"id": "x" * 2000, "text": "zyxwvut " * 2000, "label": "ham"}
    known_as = server.post("/learn", [*labels[:100], secret, *labels[100:]])[100]["id"]
    server.wait_for_log("Saved a snapshot of 201")

    def holders():
        return [each for each in tmp_path.glob("streamnb.db*") if b"zyxwvut" in each.read_bytes()]

    assert holders()
    assert "no longer holds" in cli("rebuild --without-id", known_as).err
    server.wait_for_log("Switched to generation 1")
    assert not holders()
    assert cli("rebuild").status == 0
    assert_learned_once(exported(cli), labels)


def test_of_two_rebuilds_at_once_the_later_changes_nothing(serve, cli):
    serve(*MULTINOMIAL).post("/learn", make_labels(10))
    rivals = ["rebuild --without 0:0-4"]

    def on_progress(*_):
        while rivals:
            assert cli(rivals.pop()).status == 0

    with pytest.raises(UserError, match="Another rebuild"):
        commands.rebuild_model(Path("streamnb.db"), RebuildOptions(), on_progress)
    assert_learned_once(exported(cli), make_labels(10)[5:])


def test_a_file_to_begin_with_is_kept_and_an_export_is_not_learned_twice(serve, cli, tmp_path):
    labels, model = make_labels(90), streamnb.MultinomialNB()
    for row in labels[:30]:
        model.learn_one(row["text"], row["label"])
    streamnb.save(model, "first.model")
    server = serve("--from", tmp_path / "first.model")
    Path("first.model").unlink()
    server.post("/learn", labels[30:60])
    assert cli("rebuild").status == cli("export -o middle.model").status == 0
    server.post("/learn", labels[60:])
    for line in "rebuild --from middle.model", "rebuild":
        assert cli(line).status == 0
        assert_learned_once(exported(cli), labels)
    assert cli("rebuild --from-scratch").status == 0
    assert_learned_once(exported(cli), labels[30:])


def test_a_pipeline_is_served_and_restored(serve, cli, tmp_path):
    (tmp_path / "served_steps.py").write_text(
        "from river.feature_extraction import TFIDF\nfrom streamnb import MultinomialNB\n"
        "def build():\n    return TFIDF() | MultinomialNB()\n"
    )
    flags, labels = ("--model", "served_steps:build"), make_labels(40)
    server = serve(*flags, cwd=tmp_path)
    server.post("/learn", labels)
    before = server.post("/predict", {"text": "w1 w50"})
    assert before["model"]["learned"] == 40
    server.kill()
    assert serve(*flags, cwd=tmp_path).post("/predict", {"text": "w1 w50"}) == before
    assert "factory" in cli("status").err


@pytest.mark.parametrize("command", ["status", "set --alpha 1", "export -o m", "rebuild"])
def test_what_is_not_a_store_is_named_and_left_alone(cli, command):
    with contextlib.closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE labels (x)")
    for name in "other.db", "texts.csv":
        before = Path(name).read_bytes()
        assert "not a streamnb store" in cli(command, "--store", name).err
        assert Path(name).read_bytes() == before
    assert "There is no store" in cli(command, "--store", "absent.db").err
    assert cli(command).status == cli(command, "--name", "a", "--store", "b").status == 2
    assert not Path("absent.db").exists()


def test_a_store_of_format_1_opens_whole_and_a_newer_one_is_refused(cli):
    shutil.copy(Path(__file__).with_name("store1.db"), "streamnb.db")
    labels = make_labels(40)
    del labels[3]
    assert_learned_once(exported(cli), labels, streamnb.MultinomialNB(alpha=0.5))
    assert "is the store itself" in cli("export -o streamnb.db").err
    with contextlib.closing(sqlite3.connect("streamnb.db")) as store:
        store.execute("PRAGMA user_version = 2")
    assert "upgrade streamnb" in cli("status").err


def test_a_model_that_fails_while_it_learns_stops_the_server_and_is_not_saved(serve, cli, tmp_path):
    (tmp_path / "locking_steps.py").write_text(
        "import threading\nfrom river.feature_extraction import BagOfWords\nimport streamnb\n"
        "class Step(BagOfWords):\n    def learn_one(self, x):\n"
        "        self.held = threading.Lock() if x == 'lock' else None\n"
        "def build():\n    return Step() | streamnb.MultinomialNB()\n"
    )
    server = serve("--model", "locking_steps:build", "--snapshot-interval", 0.1, cwd=tmp_path)
    server.request("POST", "/learn", [*make_labels(3), {"text": "lock", "label": "ham"}])
    assert "Step" in server.error()
    assert cli("rebuild --model multinomial --json").json["after"]["learned"] == 4
    assert "Saved a snapshot" not in server.log
