"""Who is at work, and whether they may go on."""

import time
from dataclasses import dataclass, field

from funduscope.clinic import audit
from funduscope.clinic.accounts.logins import Account, list_accounts
from funduscope.clinic.accounts.roles import Right, refusal
from funduscope.clinic.settings import load_settings
from funduscope.errors import AccessError
from funduscope.locale import _
from funduscope.store import Store


@dataclass
class Access:
    """For an account, for the `owner` of the records' folder, or else for whoever walks up."""

    store: Store
    account: Account | None = None
    owner: str | None = None
    locked: bool = False
    last_active: float = field(default_factory=time.time)

    @property
    def actor(self) -> str:
        """In the audit log."""
        return self.account.id if self.account else self.owner or audit.KIOSK

    def is_open(self) -> bool:
        """A login locks when it is idle, or when its password, role or state has changed."""
        if self.owner:
            return True
        accounts = list_accounts(self.store)
        if self.account is None:
            return not accounts
        idle = time.time() - self.last_active > 60 * load_settings(self.store).idle_minutes
        if idle or self.account not in accounts:
            self.lock(audit.Action.LOCKED, "when idle" if idle else "when it was changed")
        return not self.locked

    def lock(self, action: audit.Action, why: str = "") -> None:
        was_open, self.locked = not self.locked, True
        if self.account and (was_open or action is audit.Action.LOGGED_OUT):
            subject = f"account:{self.account.id} {why}".strip()
            audit.note_if_possible(self.store, self.actor, action, subject)

    def may(self, right: Right) -> bool:
        if self.account:
            return self.account.may(right)
        # Once clinicians have accounts, a signature is theirs alone.
        return bool(self.owner and right not in (Right.SIGN, Right.ARBITRATE)) or not list_accounts(
            self.store
        )

    def check(self, right: Right | None = None) -> None:
        """Raise unless the work may go on. If it may, this counts as activity."""
        if not self.is_open():
            raise AccessError(
                _("this login is locked; log in again") if self.account else _("log in first")
            )
        if right and not self.may(right):
            raise refusal(right)
        self.last_active = time.time()
