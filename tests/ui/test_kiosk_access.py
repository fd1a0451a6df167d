import pytest
from playwright.sync_api import expect

from funduscope.clinic import audit
from funduscope.clinic.accounts.logins import add_account, change_account, list_accounts
from funduscope.clinic.accounts.roles import Role
from funduscope.clinic.visits import saving
from funduscope.store import Store
from tests.support.browser import running_kiosk
from tests.support.programs import certificate
from tests.support.visits import copied, lock_after

PASSWORD = "correct horse"
NOTE_PICTURES = """() => {
    const { createObjectURL, revokeObjectURL } = URL;
    [window.pictures, window.forgotten] = [[], []];
    URL.createObjectURL = (blob) => {
        const url = createObjectURL(blob);
        if (blob.type.startsWith("image")) pictures.push(url);
        return url;
    };
    URL.revokeObjectURL = (url) => (forgotten.push(url), revokeObjectURL(url));
}"""


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    cert, key = certificate(tmp_path_factory.mktemp("tls"))
    return "--tls-cert", cert, "--tls-key", key


@pytest.fixture(scope="module")
def kiosk(tmp_path_factory, tls):
    store = Store(tmp_path_factory.mktemp("records"))
    for role in reversed(Role):
        add_account(store, role, f"The {role}", role, PASSWORD, "test")
    with running_kiosk(store.folder, *tls) as running:
        yield running


def pages(tab):
    return tab.page.locator(".st-key-top button").all_inner_texts()


def test_every_page_needs_a_login_and_roles_limit_them(new_tab, kiosk):
    tab = new_tab(None)
    tab.log_in("operator", "guess", then="password is wrong")
    assert pages(tab) == []
    for role, extra in (
        ("operator", set()),
        ("arbiter", {"Review"}),
        ("clinician", {"Review"}),
        ("admin", {"Settings"}),
    ):
        tab.log_in(role)
        assert (
            set(pages(tab))
            == {"Visit", "Follow-up", "Patients", "History", "Status", "Log out"} | extra
        )
        if role != "admin":
            tab.tap("Log out", then="Password")
    other = new_tab(None, "/history")
    other.sees("Password")
    other.lacks("Patient ID or name")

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
    tab = new_tab(None)
    tab.log_in("operator")
    tab.start("Waiting-77")
    for login, shown in (("operator", 1), ("clinician", 0)):
        lock_after(kiosk.store, 0.001)
        tab.sees("Locked")
        tab.lacks("Waiting-77")
        lock_after(kiosk.store, 10)
        tab.log_in(login)
        expect(tab.button("Cancel visit")).to_have_count(shown)
    tab.sees("Waiting-77", "Begun by The operator.")
    tab.tap("Log out", then="Password")
    tab.log_in("operator")
    tab.tap("Continue", then="Cancel visit")
    tab.tap("Log out", then="The unsaved visit is kept")


def test_a_download_has_no_address_and_a_lock_takes_back_notices(new_tab, kiosk, screened):
    visit = saving.save(kiosk.store, *copied(screened, "P-2207", visit_id="a" * 32), "test")
    tab = new_tab(None)
    tab.log_in("clinician")
    tab.look_up(visit)
    with tab.page.expect_download() as started:
        tab.button("FHIR").click()
    assert b"P-2207" in started.value.path().read_bytes()
    assert started.value.url.startswith("blob:")
    tab.page.get_by_text("Sign this visit").click()
    expect(tab.page.locator(".st-key-grading .pane[data-picture]")).to_have_count(2)
    tab.tap("Sign", then="Signed P-2207")
    lock_after(kiosk.store, 0.001)
    tab.sees("Locked")
    lock_after(kiosk.store, 10)
    tab.lacks("P-2207")


def test_typing_puts_off_the_lock_and_a_lock_keeps_the_review(new_tab, kiosk, screened):
    visit = saving.save(kiosk.store, *copied(screened, "typed", visit_id="0" * 32), "test")
    tab = new_tab(None)
    tab.log_in("clinician")
    tab.page.evaluate(NOTE_PICTURES)
    tab.tap("Review", then="Waiting for review")
    tab.page.locator(f".st-key-row-queue-{visit.id} button").click()
    tab.choose("Left eye, diabetic retinopathy", "3 Severe")
    expect(tab.page.locator(".pane[data-picture]")).to_have_count(2)
    pictures = tab.page.evaluate("pictures")
    assert len(pictures) >= 2
    lock_after(kiosk.store, 0.15)
    tab.page.get_by_label("Note (needed").press_sequentially(
        note := "Blots all round. " * 7, delay=120
    )
    tab.lacks("Locked")
    tab.sees("Locked")
    expect(tab.page.locator("canvas, .st-key-frame img")).to_have_count(0)
    tab.page.wait_for_function("urls => urls.every((url) => forgotten.includes(url))", arg=pictures)
    lock_after(kiosk.store, 10)
    tab.page.reload()
    tab.log_in("clinician")
    tab.tap("Review", then="Reviews that are not signed yet")
    tab.tap("Continue", then="Confirm or change")
    expect(tab.page.get_by_label("Note (needed")).to_have_value(note)
    tab.sign(then="Signed typed: Refer urgently")

    tab.look_up(visit)
    tab.page.get_by_text("Sign again").click()
    expect(tab.page.get_by_label("Note (needed")).to_have_value("")
    tab.tap("The patient has been told", then="Patient told by The clinician.")
    tab.sees("Signed by The clinician: Refer urgently.")


def test_a_note_or_a_tap_sent_together_with_a_sign_of_activity_counts(new_tab, kiosk, screened):
    visit = saving.save(kiosk.store, *copied(screened, "at once", visit_id="0" * 30 + "64"), "test")
    tab = new_tab(None)
    tab.log_in("clinician")
    tab.tap("Review", then="Waiting for review")
    tab.page.locator(f".st-key-row-queue-{visit.id} button").click()
    expect(tab.page.locator(".pane[data-picture]")).to_have_count(2)
    tab.settle()
    tab.page.get_by_label("Note (needed").evaluate(
        """(field) => {
            field.focus();
            document.execCommand("insertText", false, "Blots");
            funduscopeReport("active", true);
            field.blur();
        }"""
    )
    expect(tab.page.get_by_role("button", name="Start again")).to_be_enabled(timeout=20_000)
    tab.page.reload()
    tab.log_in("clinician")
    tab.tap("Review", then="Reviews that are not signed yet")
    tab.tap("Continue", then="Confirm or change")
    expect(tab.page.get_by_label("Note (needed")).to_have_value("Blots")
    tab.button("Sign").evaluate("sign => { funduscopeReport('active', true); sign.click() }")
    tab.sees("Signed at once")


def test_accounts_are_edited_afresh_and_people_change_their_own_password(new_tab, kiosk):
    add_account(kiosk.store, "zed", "Zed", Role.ADMIN, PASSWORD, "test")
    tab = new_tab(None)
    tab.log_in("zed")
    tab.tap("Settings", then="Clinic name")
    tab.choose("View", "Accounts")
    (operator,) = (each for each in list_accounts(kiosk.store) if each.login == "operator")
    change = tab.page.locator(f".st-key-change-{operator.id} button")
    change.click()
    tab.page.get_by_text("May log in").click()
    change.click()
    expect(tab.page.locator("input[aria-label='May log in']:not(:checked)")).to_have_count(0)
    tab.settle()
    tab.page.get_by_label("Name", exact=True).fill("Olu")
    tab.tap("Save", then="The account is saved.")
    tab.sees("Olu operator, operator")
    tab.choose("View", "Audit log")
    tab.sees("account operator name from 'The operator' to 'Olu'")

    tab.tap("Status")
    tab.page.get_by_text("Change my password").click()
    tab.fill("My password now", PASSWORD)
    for label in ("New password, at least", "The new password again"):
        tab.fill(label, "battery staple")
    tab.tap("Change it", then="Your password is changed.")


def test_another_address_needs_accounts_and_tls(command, kiosk, tls, tmp_path):
    def refusal(folder, *options):
        done = command("funduscope", "kiosk", "--address=127.0.0.2", "--data-dir", folder, *options)
        assert done.status == 1
        return done.err.strip()

    assert refusal(tmp_path, *tls).endswith("needs accounts (funduscope accounts add)")
    assert refusal(kiosk.store.folder).endswith("needs TLS (--tls-cert and --tls-key)")
    assert "not a certificate" in refusal(kiosk.store.folder, *tls[:3], tls[1])


def test_a_late_jump_to_the_patient_id_takes_no_password_with_it(new_tab):
    tab = new_tab(None)
    # Held back, as on a slow computer, until somebody is typing on another screen.
    tab.page.evaluate("""() => {
        const later = window.setTimeout;
        window.held = [];
        window.setTimeout = (call, ...rest) =>
            String(call).includes("input[type=text]") ? held.push(call) : later(call, ...rest);
    }""")
    release = "() => held.splice(0).map(call => call()).length"
    tab.log_in("operator")
    assert tab.page.evaluate(release)
    expect(tab.page.get_by_label("Patient ID")).to_be_focused()
    tab.tap("Status", then="Backend")
    tab.tap("Visit", then="New visit")
    tab.tap("Log out", then="Password")
    tab.page.get_by_label("Password").first.focus()
    assert tab.page.evaluate(release)
    expect(tab.page.get_by_label("Password").first).to_be_focused()
