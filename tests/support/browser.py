"""A real kiosk process, and a nurse's moves in a browser tab."""

import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import expect

from funduscope import Clinic, Role, Store
from tests.support.programs import FUNDUSCOPE, free_port, running

expect.set_options(timeout=60_000)

STAFF = ("ada", "Ada Obi", Role.ADMIN), ("okafor", "Dr Okafor", Role.CLINICIAN)


@dataclass
class Kiosk:
    url: str
    port: int
    store: Store
    log: Path


@contextmanager
def running_kiosk(folder, *options, port=None, staff=STAFF):
    owner = Clinic.as_owner(Store(folder))
    for account in () if owner.accounts() else staff:
        owner.add_account(*account, "correct horse")
    port, log = port or free_port(), folder.with_suffix(".log")
    arguments = ["kiosk", f"--port={port}", "--no-browser", "--data-dir", folder, *options]
    with running([FUNDUSCOPE, *arguments], port, log):
        scheme = "https" if "--tls-cert" in options else "http"
        yield Kiosk(f"{scheme}://127.0.0.1:{port}", port, Store(folder), log)


class Tab:
    def __init__(self, page):
        self.page = page
        page.set_default_timeout(60_000)

    def settle(self):
        self.page.wait_for_selector("[data-test-script-state=notRunning]")
        expect(self.page.locator("[data-stale=true]")).to_have_count(0)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def tap(self, name, then=None):
        self.button(name).first.click()
        if then:
            self.sees(then)

    def sign(self, then, button="Sign"):
        """Signing does nothing until the photographs show."""
        expect(self.page.locator(".pane[data-picture]")).to_have_count(2)
        self.tap(button, then)

    def tap_away(self, name, text):
        """For a tap whose only sign is that this text goes. The page may shift as it does."""
        self.sees(text)
        self.tap(name)
        self.lacks(text)
        self.settle()

    def fill(self, label, text):
        self.page.get_by_label(label).first.fill(text)

    def choose(self, label, option):
        self.page.get_by_role("radiogroup", name=label).get_by_text(option).click()

    def sees(self, *texts):
        for text in texts:
            expect(self.page.get_by_text(text).first).to_be_visible()
        self.settle()

    def lacks(self, *texts):
        for text in texts:
            expect(self.page.get_by_text(text)).to_have_count(0)

    def outcome(self, name):
        expect(self.page.locator(".outcome h2")).to_have_text(name)
        self.settle()

    def start(self, patient):
        self.fill("Patient ID", patient)
        self.page.keyboard.press("Enter")
        self.sees("Cancel visit")

    def choose_file(self, eye, name, data, unique=True):
        """Trailing bytes make it a file that no other test's patient has."""
        file = {
            "name": name,
            "mimeType": "image/jpeg",
            "buffer": data + uuid.uuid4().bytes * unique,
        }
        self.page.locator(f"[class*='st-key-{eye}-'] input[type=file]").set_input_files(file)

    def upload(self, eye, name, data, then=None, unique=True):
        self.choose_file(eye, name, data, unique)
        if then is None:
            expect(self.page.locator(".thumbnail", has_text=name)).to_be_visible()
        self.sees(*filter(None, [then]))

    def log_in(self, login, password="correct horse", then="Log out"):
        self.fill("Login", login)
        self.fill("Password", password)
        self.tap("Log in", then)

    def become(self, login):
        self.tap("Log out", then="Password")
        self.log_in(login)

    def look_up(self, visit):
        self.tap("History", then="Patient ID or name")
        self.page.locator(f".st-key-row-found-{visit.id} button").click()
        self.sees("Back to the list")

    def download(self, name):
        with self.page.expect_download() as started:
            self.tap(name)
        return started.value.suggested_filename, started.value.path().read_bytes()
