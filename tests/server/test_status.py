"""What `status` and `inspect` show of a server's store, and thresholds over HTTP."""

import pytest

pytestmark = pytest.mark.slow


def test_a_store_shows_its_servers_traffic_and_takes_thresholds(serve, cli):
    server = serve("--model", "multinomial")
    assert server.request("POST", "/predict", {"amount": 1})[0] == 422
    assert "Every input from http is being refused" in server.get("/status")["warnings"][0]
    server.post("/learn", [{"text": "paid", "label": "ok"}, {"text": "stolen", "label": "a-b"}])
    assert not server.get("/status")["warnings"]

    def predicted():
        answer = server.post("/predict", {"text": "paid"})
        assert answer["model"]["name"] == "streamnb"
        return answer["prediction"]

    assert predicted() == "ok"
    settings = server.patch("/settings", {"threshold": {"a-b": 0.3}, "threshold.ok": 0.9})
    assert (settings["threshold.a-b"], settings["threshold.ok"], predicted()) == (0.3, 0.9, "a-b")
    explained = cli("inspect --store streamnb.db --json --text paid").json["explanation"]
    assert explained["prediction"] == explained["for"] == "a-b"
    assert "threshold.ok" not in server.patch("/settings", {"threshold": None})
    assert predicted() == "ok"
    assert server.request("PATCH", "/settings", {"threshold.ok": 20})[1]["reason"] == "bad_setting"
    traffic = server.get("/status")["traffic"]
    assert traffic["prediction_rates"] == {"ok": 2 / 3, "a-b": 1 / 3}
    assert traffic["refusals"] == {"no_text": 1}
    server.stop()
    assert cli("status --json").json["traffic"] == traffic
    assert "'ok' 66.67%, 'a-b' 33.33% of the last 3" in cli("status").out

    cli("set --threshold a-b=0.3 --threshold frod=0.1")
    cli("set --reset threshold.a-b")
    assert not cli("rebuild").status
    status = cli("status --json").json
    assert [name for name in status["settings"] if "." in name] == ["threshold.frod"]
    assert "no class 'frod'" in status["warnings"][0]
