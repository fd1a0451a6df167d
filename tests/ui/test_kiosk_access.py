import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from funduscope.records import audit
from funduscope.records.accounts import add_account, change_account
from funduscope.records.roles import Role
from funduscope.records.settings import change_settings
from funduscope.records.store import Store
from tests.support.browser import running_kiosk

PASSWORD = "correct horse"


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl on PATH")
    folder = tmp_path_factory.mktemp("tls")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=kiosk -keyout key -out cert"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    return "--tls-cert", folder / "cert", "--tls-key", folder / "key"


@pytest.fixture(scope="module")
def kiosk(tmp_path_factory, tls):
    store = Store(tmp_path_factory.mktemp("records"))
    for role in reversed(Role):
        add_account(store, role, f"The {role}", role, PASSWORD, "test")
    with running_kiosk(store.folder, *tls) as running:
        yield running


def log_in(tab, login, password=PASSWORD, then="Log out"):
    tab.fill("Login", login)
    tab.fill("Password", password)
    tab.tap("Log in", then)


def pages(tab):
    return tab.page.locator(".st-key-top button").all_inner_texts()


def test_every_page_needs_a_login_and_roles_limit_them(new_tab, kiosk):
    tab = new_tab()
    log_in(tab, "operator", "guess", then="password is wrong")
    assert pages(tab) == []
    for role, extra in (("operator", set()), ("clinician", {"Review"}), ("admin", {"Settings"})):
        log_in(tab, role)
        assert set(pages(tab)) == {"Visit", "History", "Status", "Log out"} | extra
        if role != "admin":
            tab.tap("Log out", then="Password")
    other = new_tab("/history")
    other.sees("Password")
    other.lacks("Due for recall")

    tab.tap("Settings", then="Clinic name")
    tab.page.get_by_text("Accounts", exact=True).click()
    tab.sees("Add an account")
    tab.fill("Login", "<b>new</b>")
    for label in ("Password, at least", "The password again"):
        tab.fill(label, PASSWORD)
    tab.tap("Add", then="<b>new</b>, operator")
    assert audit.entries(kiosk.store, 1)[0][1:3] == ("admin", "changed")
    change_account(kiosk.store, "admin", "test", password="another password")
    tab.sees("Locked")


def test_an_idle_tab_locks_and_only_its_user_gets_the_visit_back(new_tab, kiosk):
    tab = new_tab()
    log_in(tab, "operator")
    tab.start("Waiting-77")
    for login, shown in (("operator", 1), ("clinician", 0)):
        change_settings(kiosk.store, "test", idle_minutes=0.001)
        tab.sees("Locked")
        tab.lacks("Waiting-77")
        change_settings(kiosk.store, "test", idle_minutes=10)
        log_in(tab, login)
        expect(tab.page.get_by_text("Waiting-77")).to_have_count(shown)


def test_another_address_needs_accounts_and_tls(command, kiosk, tls, tmp_path):
    def refusal(folder, *options):
        done = command("funduscope", "kiosk", "--address=127.0.0.2", "--data-dir", folder, *options)
        assert done.status == 1
        return done.err.strip()

    assert refusal(tmp_path, *tls).endswith("needs accounts (funduscope accounts add)")
    assert refusal(kiosk.store.folder).endswith("needs TLS (--tls-cert and --tls-key)")
    assert "not a certificate" in refusal(kiosk.store.folder, *tls[:3], tls[1])
