"""Work through the outbox."""

import logging
from collections.abc import Callable

from funduscope.clinic import audit
from funduscope.clinic.outbox import queue
from funduscope.clinic.outbox.queue import Target
from funduscope.clinic.visits import archive
from funduscope.errors import FunduscopeError, RefusedError, UnreachableError
from funduscope.records.visit import Visit
from funduscope.store import Store

log = logging.getLogger("funduscope")

_MOST_FAULTS = 300  # about a day, for a visit that fails although its peer is there


def deliver_next(
    store: Store, target: Target, unsigned: bool, send: Callable[[Visit], None]
) -> bool:
    """Send the visit that is due first. False if there is none."""
    if (claim := queue.claim(store, target, unsigned)) is None:
        return False
    try:
        send(archive.load(store, claim.visit_id))
    except Exception as error:  # whatever it is, it must show, and not hold up other visits
        if not isinstance(error, FunduscopeError):
            log.exception("Visit %s could not be sent", claim.visit_id)
        away = isinstance(error, UnreachableError)
        for_good = isinstance(error, RefusedError) or (not away and claim.faults >= _MOST_FAULTS)
        queue.failed(store, claim, error, for_good)
        if not claim.tries:
            state = "was refused by" if for_good else "waits for"
            log.warning("Visit %s %s the %s", claim.visit_id, state, target.label)
    else:
        queue.accepted(store, claim, audit.SERVICE)
    return True
