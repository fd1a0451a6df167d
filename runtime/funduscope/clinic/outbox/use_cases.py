"""The use cases of the outbox."""

from collections.abc import Callable
from dataclasses import dataclass

from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.outbox import copies, queue
from funduscope.clinic.outbox.queue import Misfiled, Pending, Target, Unsent
from funduscope.locale import _
from funduscope.store import Store


@dataclass(frozen=True)
class Outbox:
    """Part of a `Clinic`. `_actor` checks its login and a right."""

    _store: Store
    _actor: Callable[[Right | None], str]

    def state(self) -> Pending:
        self._actor(None)
        return queue.state(self._store)

    def count_problems(self) -> int:
        self._actor(None)
        return queue.count_problems(self._store)

    def try_again(self) -> None:
        queue.try_again(self._store, self._actor(None))

    def mark_refiled(self, seen: Misfiled) -> None:
        copies.mark_refiled(self._store, seen, self._actor(Right.CORRECT))

    def confirm_patient(self, seen: Unsent) -> None:
        queue.confirm_patient(self._store, seen, self._actor(Right.CORRECT))

    def forget_peer(self, target: Target) -> None:
        queue.forget_target(self._store, target, self._actor(Right.ADMINISTER))

    def copies_elsewhere(self, patient_id: str) -> list[str]:
        """What an admin who erases this patient must have removed by others."""
        self._actor(Right.ADMINISTER)
        text = _(
            "The {target} still has their results, under patient {id}. Have them removed there."
        )
        return [
            text.format(target=t.label, id=under)
            for t, under in copies.copies_of(self._store, patient_id)
        ]

    def mark_removed(self, number: int) -> None:
        copies.mark_removed(self._store, number, self._actor(Right.ADMINISTER))
