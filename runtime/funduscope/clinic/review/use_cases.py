"""The use cases of blind grading and arbitration."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.review import blind, opinions
from funduscope.clinic.review.opinions import Awaits
from funduscope.clinic.visits import archive, history
from funduscope.clinic.visits.history import Page
from funduscope.clinical import Eye
from funduscope.records.visit import Files, Review, Visit
from funduscope.result.answer import Answer
from funduscope.store import Store


@dataclass(frozen=True)
class Grading:
    """Part of a `Clinic`. `_actor` checks its login and a right."""

    _store: Store
    _actor: Callable[[Right | None], str]

    def next_blind(self, skipped: Collection[str] = ()) -> tuple[Visit, Files] | None:
        """The visit has no patient and no answers."""
        visit = blind.claim_next(self._store, self._actor(Right.SIGN), skipped)
        return (visit, archive.StoredFiles(self._store, visit.id)) if visit else None

    def put_back(self) -> None:
        grader = self._actor(Right.SIGN)
        with self._store.writing() as db:
            blind.release(db, grader)

    def sign_blind(
        self,
        seen: Visit,
        answers: Mapping[Eye, Answer],
        note: str = "",
        *,
        refer_anyway: bool = False,
        urgent: bool = False,
    ) -> Visit:
        grader = self._actor(Right.SIGN)
        return blind.sign(self._store, seen, answers, note, grader, refer_anyway, urgent)

    def waiting(self) -> dict[Awaits, tuple[int, str]]:
        """How many, and the day of the oldest photographs."""
        self._actor(None)
        query = "SELECT awaits, count(*), min(photographed) FROM visits WHERE to_review GROUP BY 1"
        with self._store.reading() as db:
            return {Awaits(kind): (count, day) for kind, count, day in db.execute(query)}

    def disputed(self, page: int = 0) -> Page:
        self._actor(Right.ARBITRATE)
        return history.review_queue(self._store, page, disputed=True)

    def state(self, seen: Visit) -> tuple[Awaits, list[Review]]:
        """What it waits for, and the signatures that count."""
        self._actor(None)
        with self._store.reading() as db:
            counting = [each.review for each in opinions.of_visit(db, seen.id) if each.counts]
            return opinions.awaits(db, seen.id), counting
