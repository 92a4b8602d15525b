import os

import pytest
from hypothesis import settings

pytest_plugins = ["tests.cli.running", "tests.server.running"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_sessionstart():
    if os.environ.get("STREAMNB_CHECKED") == "1":
        from streamnb.engine import core

        assert "checked" in core.__file__, "the tests found the ordinary build"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "kafka_jars" in item.fixturenames:
            item.add_marker("slow")
    # The longest files go first, so that no process is left with one of them at the end.
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    compiling = {item.path for item in items if "quick_compiler" in item.fixturenames}
    first = compiling | {path for path in slow if path.parent.name == "worker"}
    items.sort(key=lambda item: (item.path not in first, item.path not in slow))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything a test needs is installed, so a skip hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def quick_compiler(tmp_path_factory):
    """A value for CC in tests of packaging, where optimising would take most of the time."""
    script = tmp_path_factory.mktemp("compiler") / "cc"
    script.write_text('#!/bin/sh\nexec cc "$@" -O0\n')
    script.chmod(0o755)
    return str(script)
