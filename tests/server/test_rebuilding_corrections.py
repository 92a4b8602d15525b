"""A rebuild learns only the last label of each message. A store shows that without a broker."""

from contextlib import closing

import pytest

import streamnb
from streamnb.consumers.kafka import Exclusions, ModelSpec, RebuildOptions, WorkerOptions
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.records.message import Message
from streamnb.consumers.server.database import Database
from streamnb.consumers.server.store import commands
from streamnb.consumers.server.store.backend import StoreBackend
from tests.library import streams
from tests.serving.corrected_logs import corrected_log, plain_loop, tfidf

TFIDF = "tests.serving.corrected_logs:tfidf"


class Store:
    def __init__(self, path):
        self.path = path

    def teach(self, *log, model=None, **params):
        options = WorkerOptions(model=ModelSpec(model, params=params))
        backend = StoreBackend(self.path, options, Monitor())
        assert backend.append([log]) == [None]
        backend.close(True)
        return backend.replica.served.model

    def rebuild(self, model=None, start_from=None, **without):
        options = RebuildOptions(
            model=ModelSpec(model), without=Exclusions(**without), start_from=start_from
        )
        self.report = commands.rebuild_model(self.path, options, lambda *_: None)
        return commands.read_replica(self.path, model if model == TFIDF else None).served.model


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store.db")


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize(
    ("kind", "params"),
    [("gaussian", {"half_life": 9}), ("text", {"max_features": 30}), ("spam", {}), (TFIDF, {})],
)
def test_a_rebuild_is_a_plain_loop_over_the_last_labels(store, kind, params, with_ids):
    log, final = corrected_log(kind, 2, labels=("ham", "spam"), with_ids=with_ids)
    name = "multinomial" if kind == "text" else kind
    store.teach(*log, model=name, **params)
    expected = plain_loop(tfidf() if kind == TFIDF else streamnb.create(name, **params), final)
    expected = expected[-1] if kind == TFIDF else expected
    rebuilt = store.rebuild(name)
    assert (rebuilt.n_learned, store.report["excluded"]) == (len(final), 0)
    for each in final:
        x = each.features if each.text is None else each.text
        assert rebuilt.joint_log_likelihood(x) == pytest.approx(expected.joint_log_likelihood(x))


def test_a_correction_after_a_rebuild_replaces_what_that_has_left(store):
    history = [Message("hi", "a", id) for id in range(4)]
    store.teach(*history, Message("hi", "b", 1, replaces="a"), model="multinomial")
    store.teach(Message("hi", "b", 2, replaces="a"), Message("hi", "b"))
    store.rebuild(offsets=[(0, 0, 0), (0, 4, 4)])
    assert store.rebuild().class_counts == {"a": 2, "b": 2}
    later = [Message("hi", "c", id, replaces=old) for id, old in enumerate("abb")]
    assert store.teach(*later).class_counts == {"a": 1, "b": 1, "c": 3}
    assert store.rebuild().class_counts == {"a": 1, "b": 1, "c": 3}


def test_a_correction_of_what_the_first_file_has_learned_is_unlearned(store, tmp_path):
    log, final = corrected_log("gaussian", 3)
    store.teach(*log[:60], model="gaussian")
    commands.export_model(store.path, tmp_path / "first.model", None, False)
    store.teach(*log[60:])
    rebuilt = store.rebuild(start_from=tmp_path / "first.model")
    streams.assert_alike(rebuilt, plain_loop(streamnb.GaussianNB(), final), "gaussian")


def test_an_erased_id_leaves_the_snapshot(store):
    log = Message("hi", "a", "someone"), Message("hi", "b", "someone", replaces="a")
    store.teach(*log, Message("hi", "a"), model="multinomial")
    assert store.rebuild(ids=["someone"]).class_counts == {"a": 1}
    assert store.report["warnings"] == [
        "The model has learned only one class, so its accuracy means nothing."
    ]
    with closing(Database(store.path)) as database:
        assert commands.model.load(database, None)[0].served.corrections.held == {}


def test_forget_is_no_class_once_the_spam_filter_has_become_another_kind(store):
    mail = b"Subject: prize\n\nwin"
    store.teach(
        *(Message("lunch", "ham", 1), Message("cash", "spam", 2), Message("cash", "forget", 2)),
        *(Message(email=mail, label=label) for label in ("spam", "forget", "ham")),
    )
    assert store.rebuild("multinomial").class_counts == {"ham": 2}
    assert store.teach(Message("lunch", "forget", 1, replaces="ham")).class_counts == {"ham": 1}
    assert store.rebuild("bernoulli").class_counts == {"ham": 1}
