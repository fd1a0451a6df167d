import pytest

from funduscope import Clinic, Role
from funduscope.clinic.accounts import logins


@pytest.fixture
def staff(store, screener, monkeypatch):
    """A logged-in clinic for each role."""
    monkeypatch.setattr(logins, "_hasher", logins.PasswordHasher(1, 8, 1))  # for speed
    for role in reversed(Role):
        Clinic.as_owner(store).add_account(role, f"The {role}", role, "correct horse")
    return {role: Clinic(store, screener).log_in(role, "correct horse") for role in Role}
