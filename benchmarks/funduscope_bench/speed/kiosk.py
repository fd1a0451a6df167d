"""What a nurse waits for: from pressing "Screen and save" to the result, in a real browser."""

import secrets
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rich.table import Table

from funduscope import Clinic, Role
from funduscope.errors import FunduscopeError
from funduscope.store import throwaway_store
from funduscope.system.console import number_table
from funduscope.system.machine import installed_version
from funduscope.system.progress import track
from funduscope_bench.report import Report

if TYPE_CHECKING:
    from playwright.sync_api import Page

_LOGIN, _PASSWORD = "bench", secrets.token_hex(8)
_PAUSE = 1000  # ms that a nurse spends looking, in which the page comes to rest
# By the page's own clock, from the tap to the frame after the outcome is there.
_TIMED_TAP = """button => new Promise(done => {
    const started = performance.now();
    const look = () => document.querySelector(".outcome h2")
        ? requestAnimationFrame(() => done(performance.now() - started))
        : requestAnimationFrame(look);
    button.click();
    look();
})"""


def find_chromium() -> str | None:
    """The headless shell comes first, as it starts no processes for a window that nobody sees."""
    names = ("chromium-headless-shell", "chromium", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def measure_kiosk(files: Sequence[Path], options: Sequence[object], runs: int) -> Report:
    """The browser shares the machine, as it does in a clinic. The first patient counts apart."""
    if not ((program := find_chromium()) and installed_version("playwright")):
        raise FunduscopeError("this needs Chromium on PATH, and pip install playwright")
    from playwright.sync_api import sync_playwright

    with _running(options) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1366, "height": 650})
        page.set_default_timeout(120_000)
        page.goto(address)
        page.get_by_label("Login").fill(_LOGIN)
        page.get_by_label("Password").first.fill(_PASSWORD)
        page.get_by_role("button", name="Log in").click()
        patients = track(range(runs + 1), "Screening", runs + 1)
        first, *times = (_see_patient(page, files, number) for number in patients)
    return {
        "result_ms": {"median": round(statistics.median(times)), "slowest": round(max(times))},
        "first_result_ms": round(first),
    }


def kiosk_table(report: Report) -> Table:
    times = {**report["result_ms"], "the first patient": report["first_result_ms"]}
    rows = ([name.capitalize(), str(ms)] for name, ms in times.items())
    return number_table(['From "Screen and save" to the result', "ms"], rows)


def _see_patient(page: "Page", files: Sequence[Path], number: int) -> float:
    page.get_by_label("Patient ID").fill(str(number))
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Cancel visit").wait_for()
    for count, (eye, file) in enumerate(zip(("left", "right"), files, strict=True)):
        page.wait_for_selector("[data-test-script-state=notRunning]")  # a redraw swaps the input
        data = file.read_bytes() + str(number).encode()  # the records refuse one file twice
        page.locator(f"[class*='st-key-{eye}-'] input[type=file]").set_input_files(
            {"name": f"{eye}{file.suffix}", "mimeType": "application/octet-stream", "buffer": data}
        )
        page.locator(".thumbnail").nth(count).wait_for()
    page.wait_for_timeout(_PAUSE)
    taken = page.get_by_role("button", name="Screen and save").evaluate(_TIMED_TAP)
    page.wait_for_timeout(_PAUSE)
    page.get_by_role("button", name="Next patient").click()
    return float(taken)


@contextmanager
def _running(options: Sequence[object]) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with throwaway_store() as store:
        Clinic.as_owner(store).add_account(_LOGIN, "", Role.ADMIN, _PASSWORD)
        start = [sys.executable, "-c", "from funduscope_ui.cli import main; main()", "kiosk"]
        command = [*start, "--no-browser", "--port", port, "--data-dir", store.folder, *options]
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
            try:
                while not _listens(port):
                    if process.poll() is not None:
                        raise FunduscopeError("funduscope kiosk did not start")
                    time.sleep(0.2)
                yield f"http://127.0.0.1:{port}"
            finally:
                process.kill()


def _listens(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
