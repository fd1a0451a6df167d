from urllib.parse import urlparse

import pytest
from playwright.sync_api import sync_playwright

from funduscope_bench.speed.kiosk import find_chromium
from tests.support.browser import Tab, running_kiosk


@pytest.fixture(scope="module")
def kiosk(tmp_path_factory):
    with running_kiosk(tmp_path_factory.mktemp("records")) as running:
        yield running


@pytest.fixture(scope="module")
def chromium():
    if (program := find_chromium()) is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def new_tab(chromium, kiosk):
    """Tabs of one browser window. Afterwards it checks where they connected to."""
    size = {"width": 1366, "height": 768}
    context = chromium.new_context(viewport=size, ignore_https_errors=True)
    urls = set()
    context.on("request", lambda request: urls.add(request.url.removeprefix("blob:")))

    def open_tab(login="okafor", path=""):
        page = context.new_page()
        page.on("websocket", lambda socket: urls.add(socket.url))
        page.goto(kiosk.url + path)
        tab = Tab(page)
        if login:
            tab.log_in(login)
        return tab

    yield open_tab
    context.close()
    reached = {urlparse(url).netloc for url in urls if not url.startswith("data:")}
    assert reached == {f"127.0.0.1:{kiosk.port}"}
    assert "Traceback" not in kiosk.log.read_text()
