import time

import pytest

from funduscope.clinic.accounts.logins import add_account, change_account, log_in
from funduscope.clinic.accounts.roles import Right, Role
from funduscope.errors import RecordsError
from tests.support.visits import readable_in

PASSWORD = "correct horse"


@pytest.fixture(autouse=True)
def admin(store):
    with pytest.raises(RecordsError, match="first account must be an admin"):
        add_account(store, "nurse", "", Role.OPERATOR, PASSWORD, "test")
    add_account(store, "Root", "", Role.ADMIN, PASSWORD, "test")


def test_passwords_are_hashed_and_roles_limited(store):
    add_account(store, "nurse", "Ada", Role.OPERATOR, PASSWORD, "test")
    nurse, root = (log_in(store, login, PASSWORD) for login in ("nurse", " root"))
    assert not any(nurse.may(right) for right in Right)
    assert (root.may(Right.ADMINISTER), root.may(Right.SIGN)) == (True, False)
    assert nurse.password_hash.startswith("$argon2id$")
    assert PASSWORD.encode() not in readable_in(store)
    change_account(store, "nurse", "test", active=False)
    with pytest.raises(RecordsError, match="wrong"):
        log_in(store, "nurse", PASSWORD)


@pytest.mark.parametrize("login", ["root", "nobody"])
def test_repeated_failures_are_slowed(store, monkeypatch, login):
    clock = [1e9]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    for wait in (0, 0, 5, 10):
        with pytest.raises(RecordsError, match="the login or the password is wrong"):
            log_in(store, login, "guess")
        if wait:
            with pytest.raises(RecordsError, match=f"again in {wait} seconds"):
                log_in(store, login, PASSWORD)
        clock[0] += wait
    assert log_in(store, "root", PASSWORD).login == "Root"


def test_what_would_weaken_or_lock_the_kiosk_is_refused(store):
    for change in ({"active": False}, {"role": Role.OPERATOR}):
        with pytest.raises(RecordsError, match="last admin"):
            change_account(store, "root", "test", **change)
    with pytest.raises(RecordsError, match="at least 10"):
        change_account(store, "root", "test", password="short")
    with pytest.raises(RecordsError, match="taken"):
        add_account(store, "ROOT", "", Role.ADMIN, PASSWORD, "test")
