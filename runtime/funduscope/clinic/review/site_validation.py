"""The use cases of proving the model at a site."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.cameras.use_cases import Cameras
from funduscope.clinic.settings import load_settings
from funduscope.clinic.visits import history
from funduscope.conditions import Condition
from funduscope.errors import RecordsError
from funduscope.store import Store

if TYPE_CHECKING:
    from funduscope.evaluation.validation.cohort import Cohort


@dataclass(frozen=True)
class SiteValidation:
    """Part of a `Clinic`. `_actor` checks its login and a right."""

    _store: Store
    _cameras: Cameras
    _actor: Callable[[Right | None], str]

    def of_signed_visits(
        self,
        since: date | None = None,
        until: date | None = None,
        camera: str | None = None,
        only: Collection[Condition] = (),
    ) -> "Cohort":
        """It holds the photographs of missed urgent cases, so it is audited as an export."""
        from funduscope.clinic.review.signed_visits import (
            cohort_from_signed_visits,  # the kiosk has no use for SciPy
        )

        actor, cameras = self._actor(Right.EXPORT), self._cameras.by_visit()
        visits = history.matching_ids(self._store, history.Query(since=since, until=until))
        label = camera and self._cameras.named(camera).label
        visits = [visit for visit in visits if not label or cameras.get(visit) == [label]]
        clinic = load_settings(self._store).clinic_name
        limits = {"at": clinic, "from": since, "to": until, "with the camera": label}
        which = "".join(f" {word} {limit}" for word, limit in limits.items() if limit)
        if not visits:
            raise RecordsError(f"{self._store.folder}: it has no visit{which}; give --data")
        cohort = cohort_from_signed_visits(
            self._store, visits, cameras, f"Signed visits{which}", only
        )
        subject = f"visit{'s' * (len(visits) > 1)}:{','.join(visits)} as validation"
        audit.note_if_possible(self._store, actor, audit.Action.EXPORTED, subject)
        return cohort
