import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.pictures import retina, saved, with_spots

expect.set_options(timeout=60_000)


def answers(address, port):
    with socket.socket() as client:
        return client.connect_ex((address, port)) == 0


@pytest.fixture(scope="module")
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        free = probe.getsockname()[1]
    program = Path(sys.executable).with_name("funduscope")
    with subprocess.Popen([program, "kiosk", "--port", str(free), "--no-browser"]) as server:
        try:
            deadline = time.monotonic() + 120
            while not answers("127.0.0.1", free):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield free
        finally:
            server.kill()


@pytest.fixture
def page(port):
    chromium = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        hosts = set()
        page.on("request", lambda request: hosts.add(urlparse(request.url).hostname))
        page.goto(f"http://127.0.0.1:{port}")
        yield page
        assert hosts - {None} == {"127.0.0.1"}


def upload(page, position, name, data):
    file = {"name": name, "mimeType": "image/jpeg", "buffer": data}
    with page.expect_response(lambda response: "upload_file" in response.url):
        page.locator("input[type=file]").nth(position).set_input_files(file)
    page.wait_for_timeout(1000)  # the rerun that an upload starts leaves no mark to wait for


def test_a_visit_and_the_next_patient(page):
    name = "![](x) <b>left **eye**.jpg"
    upload(page, 0, "right.jpg", saved(retina("right")))
    upload(page, 1, name, saved(with_spots(retina(), 90)))
    page.get_by_role("button", name="Screen", exact=True).click()
    expect(page.get_by_role("heading", name="Refer")).to_be_visible()
    expect(page.get_by_text("Right eye (OD): grade 0")).to_be_visible()
    expect(page.get_by_text("Blue: evidence")).to_have_count(2)
    expect(page.get_by_test_id("stText").get_by_text(name)).to_be_visible()

    page.get_by_role("button", name="Next patient").click()
    expect(page.get_by_role("heading", name="Refer")).to_have_count(0)
    expect(page.get_by_text("right.jpg")).to_have_count(0)
    expect(page.get_by_role("button", name="Screen", exact=True)).to_be_disabled()


def test_the_sample_gives_way_to_a_real_upload(page):
    page.get_by_role("button", name="Try the sample").click()
    expect(page.get_by_role("heading", name="No referral")).to_be_visible()
    upload(page, 0, "broken.jpg", b"not a picture")
    expect(page.get_by_role("heading", name="No referral")).to_have_count(0)
    page.get_by_role("button", name="Screen", exact=True).click()
    expect(page.get_by_role("heading", name="Inconclusive")).to_be_visible()
    expect(page.get_by_text("export the photograph from the camera again")).to_be_visible()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's wider loopback range")
def test_it_listens_on_one_address_only(port):
    assert not answers("127.0.0.2", port)


def test_a_busy_port_is_one_line(port, command):
    done = command("funduscope", "kiosk", "--port", port)
    assert done.status == 1
    assert done.err.strip().endswith("choose another --port")
