"""The console, in headless Chromium, on a real server."""

import json

import pytest
from selenium.webdriver import Keys

import streamnb
from tests.files.samples import shop, texts
from tests.kafka.processes import wait_for
from tests.reports import test_page

pytestmark = pytest.mark.slow

browser = test_page.browser
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
SPAM = [(x, "spam" if y == "billing" else "ham") for x, y in texts()]
PHONE, DESKTOP = 360, 1280


class Page:
    def __init__(self, browser, server, width=DESKTOP):
        self.browser, self.run = browser, browser.execute_script
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get("about:blank")
        browser.get_log("browser")
        browser.get(server.url)

    def __getitem__(self, selector):
        found = self.browser.find_elements
        visible = wait_for(
            lambda: [each for each in found("css selector", selector) if each.is_displayed()],
            selector,
        )
        return visible[0]

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])]"
        script += ".filter(each => each.checkVisibility()).map(each => each.textContent)"
        return self.run(script, selector)

    def shows(self, selector, text):
        wait_for(lambda: text in " ".join(self.texts(selector)), f"{text!r} in {selector}", 30)

    def paste(self, selector, text):
        script = "arguments[0].value = arguments[1];"
        script += "arguments[0].dispatchEvent(new Event('input', {bubbles: true}))"
        self.run(script, self[selector], text)

    def click_twice(self, selector):
        self.run("arguments[0].click(); arguments[0].click()", self[selector])

    def assert_whole(self):
        assert self.browser.get_log("browser") == []
        assert self.run("const page = document.documentElement; return page.scrollWidth") == (
            self.run("return document.documentElement.clientWidth")
        )
        loaded = self.run("return performance.getEntriesByType('resource').map(e => e.name)")
        assert all(name.startswith(self.browser.current_url) for name in loaded)


def teach(server, rows, part="text"):
    server.post("/learn", [{part: x, "label": y} for x, y in rows])


def taught(model, rows):
    for x, y in rows:
        model.learn_one(x, y)
    return model


def chance(model, x, label):
    return f"{label} {model.predict_proba_one(x)[label]:.2%}"


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_from_an_empty_filter_to_verdicts_and_settings(browser, serve, width):
    server, text = serve(), "refund my parcel"
    page = Page(browser, server, width)
    page.shows("#summary", "learned nothing")
    page["#text"].send_keys(text)
    page.shows("#remark", "learned nothing")
    assert page.texts("#verdict, #accuracy, #labels button") == ["–", "", "ham", "spam"]
    page.assert_whole()

    teach(server, SPAM)
    model = taught(streamnb.SpamFilter(), SPAM)
    page.shows("#chances", chance(model, text, "spam"))
    assert page.texts("#verdict") == [model.verdict_one(text)]
    word, weight = next(iter(model.explain_one(text).features.items()))
    assert page.texts("#reasons li")[0] == f"{word} {weight:+.2f}".replace("-", "−")
    assert page.texts("#accuracy, #learned") == [f"{server.get('/status')['accuracy']:.2%}", "300"]
    assert model.top_features("spam", 1)[0][0] in page.texts("#strongest li bdi")
    page.shows("#totals", "labels 300")

    page["#alpha"].send_keys(Keys.END)
    page["#min_count"].send_keys(Keys.RIGHT, Keys.RIGHT)
    model.mutate({"alpha": 10, "min_count": 3})
    page.shows("#chances", chance(model, text, "spam"))
    assert bool(page.texts("#echo")) == (width == PHONE)
    page["#alpha-auto"].send_keys(Keys.SPACE)
    wait_for(lambda: server.get("/status")["auto"] == ["alpha"], "auto")
    page["#reset"].click()
    model.mutate({"alpha": 0.05, "min_count": 0})
    page.shows("#chances", chance(model, text, "spam"))
    page.assert_whole()


def test_a_message_counts_once_however_it_is_clicked(browser, serve):
    server = serve()
    teach(server, SPAM)
    page = Page(browser, server)
    mail = "From: shop@example.org\nSubject: déjà vu\n\nrefund my parcel"
    for text in "refund my parcel", mail:
        page.paste("#text", text)
        page.click_twice("[value=spam]")
        page.shows("#taught", "Learned as spam")
        browser.refresh()  # so the server, and not the page, must know the message again
        page.paste("#text", text)
        assert page["#is-mail"].is_selected() == (text is mail)
        page["[value=ham]"].send_keys(Keys.ENTER)
        page.shows("#taught", "Learned as ham")
        assert server.get("/status")["learned"] == 301
        assert browser.switch_to.active_element.text == "ham"
        page["#forget"].click()
        page.shows("#taught", "Taken back")
        assert server.get("/status")["learned"] == 300
    page.assert_whole()


def test_new_classes_in_the_models_own_fields_and_markup_stays_text(browser, serve):
    server = serve("--model", "multinomial", "--text-field", "a.body", "--label-field", "a.desk")
    page = Page(browser, server, PHONE)
    labels = [MARKUP * 3, "__proto__"]
    for text, label in zip([MARKUP, "x" * 150], labels, strict=True):
        page.paste("#text", text)
        page["#other-class"].send_keys(label, Keys.ENTER, Keys.ENTER)
        page.shows("#taught", f"Learned as {label}")
    page.shows("#strongest", "x" * 150)
    page["#labels button"].click()  # this model could not take the first label back
    page.paste("#text", MARKUP)
    page.shows("#verdict", labels[0])
    assert page.texts("#labels button") == page.texts("#strongest h3") == labels
    assert page.run("return document.querySelectorAll('img, bdi *').length") == 0
    assert server.get("/traffic")["labels"] == 2
    page.assert_whole()


def test_features_and_what_is_wrong_with_them(browser, serve):
    server = serve("--model", "gaussian")
    rows = [({"age": x["age"], "amount": x["amount"]}, y) for x, y in shop()]
    teach(server, rows, "features")
    page, x = Page(browser, server), {"age": 41, "amount": 50}
    page.paste("#features", json.dumps(x))
    page.shows("#chances", chance(taught(streamnb.GaussianNB(), rows), x, 1))
    assert page.texts("#text") == []
    page.paste("#features", '{"age": ')
    page.shows("#remark", "not JSON")
    assert page.texts("#verdict") == [""]

    x = {"age": "old"}
    error = server.request("POST", "/predict", {"features": x})[1]["error"][1:]
    page.paste("#features", json.dumps(x))
    page.shows("#remark", error)
    page["#labels button"].click()
    page.shows("#taught", error)
    assert page.texts("[aria-pressed=true]") == []


def test_it_asks_for_the_token_and_says_when_the_server_is_away(browser, serve):
    token = "a-long-enough-token-for-a-test"
    server = serve(env={"STREAMNB_TOKEN": token})
    page = Page(browser, server, PHONE)
    page["#token"].send_keys("wrong", Keys.ENTER)
    page.shows("#trouble", "does not accept")
    page["#token"].send_keys(token, Keys.ENTER)
    page.shows("#learned", "0")
    browser.refresh()
    page.shows("#learned", "0")
    assert page.run("return [localStorage.length, document.cookie]") == [0, ""]

    server.stop()
    page.shows("#trouble", "does not answer")
    page.paste("#text", "hello")
    page["[value=spam]"].click()
    page.shows("#taught", "not confirmed")
    serve("--http", f"127.0.0.1:{server.http_port}", env={"STREAMNB_TOKEN": token})
    page.shows("#remark", "learned nothing")
    assert page.texts("#trouble") == []
