"""A new clinic's first day, and what it leaves on the disk."""

import os
import re
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from funduscope import Clinic, Query, Store
from funduscope.clinic.visits import saving
from tests.support.browser import running_kiosk
from tests.support.pictures import retina, saved
from tests.support.programs import eventually
from tests.support.visits import copied, everything_in

LARGE = saved(retina()) + os.urandom(20_000_000)  # past the size at which uploads spill


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def kiosk(home, screened):
    saving.save(Store(home / "records"), *copied(screened, "Imported-31", days_ago=8), "test")
    with pytest.MonkeyPatch.context() as patch:
        for variable, name in (("TMPDIR", "temporary"), ("FUNDUSCOPE_CACHE", "cache")):
            (home / name).mkdir()
            patch.setenv(variable, str(home / name))
        with running_kiosk(home / "records", staff=()) as running:
            patch.undo()
            yield running


def spilled_by(action, kiosk):
    """The nameless files that the kiosk has open meanwhile."""
    (process,) = (p for p in psutil.Process().children() if f"--port={kiosk.port}" in p.cmdline())
    found, done = set(), threading.Event()

    def watch():
        while not done.wait(0.001):
            with suppress(OSError):
                found.update(str(fd.readlink()) for fd in Path(f"/proc/{process.pid}/fd").iterdir())

    threading.Thread(target=watch, daemon=True).start()
    try:
        action()
    finally:
        done.set()
    return {path for path in found.copy() if "/temporary/" in path}


def test_from_the_first_account_to_an_erasure_nothing_can_be_read(new_tab, kiosk, home):
    def assert_unreadable():
        found = everything_in(home)
        secrets = (b"Quill", b"Imported-31", b"Private-77", LARGE[2000:2040], LARGE[-40:])
        assert [text for text in secrets if text in found] == []
        assert not any((home / "temporary").iterdir())

    def make_admin(tab):
        tab.fill("Login", "ada")
        for label in ("Password, at least", "The password again"):
            tab.fill(label, "correct horse")
        tab.tap("Add")

    stranger = new_tab(None)
    stranger.tap("Try the sample", then="It is not saved")
    stranger.tap("Next patient", then="Make the first account")
    expect(stranger.page.locator(".st-key-top button")).to_have_count(0)
    make_admin(stranger)
    stranger.sees("That is not the set-up code")
    stranger.lacks("New visit", "Imported-31")

    tab = new_tab(None, re.search(r"/\?code=\w+", kiosk.log.read_text())[0])
    make_admin(tab)
    tab.sees("New visit", "no backup for a week")
    stranger.sees("Log in")

    tab.start("Private-77")
    tab.fill("Name", "Anastasia Quill")
    tab.page.get_by_label("Consent to training use").click()
    tab.page.get_by_role("option", name="They decline").click()
    assert spilled_by(lambda: tab.upload("left", "Quill.jpg", LARGE, unique=False), kiosk) == set()
    assert_unreadable()
    tab.tap("Screen and save")
    tab.outcome("Inconclusive")
    assert tab.download("PDF to print")[1].startswith(b"%PDF")
    owner = Clinic.as_owner(kiosk.store)
    assert owner.patient("Private-77").declines_training

    (stick := home / "stick").mkdir()
    tab.tap("Settings", then="Clinic name")
    tab.choose("View", "Privacy")
    tab.fill("Folder for daily backups", str(stick))
    tab.tap("Save the folder", then="Saved.")
    eventually(lambda: list(stick.glob("*.zip")))
    assert_unreadable()
    tab.page.get_by_text("Show the recovery key").click()
    assert kiosk.store.key.text.encode() in tab.download("File to print")[1].replace(b" ", b"")
    tab.tap("I have put it away", then="It was put away on")
    tab.lacks("AGE-SECRET")

    tab.fill("Patient ID", "private-77")
    tab.page.keyboard.press("Enter")
    tab.fill("Type the patient's ID", "Private-77")
    tab.tap("Erase for good", then="The patient is erased")
    assert [visit.patient.id for visit in owner.visits(Query())] == ["Imported-31"]
    tab.tap("Visit")
    tab.lacks("no backup for a week")
    assert_unreadable()
