import time

import pytest

from tests.pictures import demo_store


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def demo(project, monkeypatch):
    monkeypatch.setenv("DOKORO_AUTO_FEEDBACK", "off")  # latencies differ from run to run
    with demo_store(project) as store:
        yield store
