"""Saves visits until it is killed, printing each one's ID once the save has returned."""

import os
import sys
from pathlib import Path

from funduscope.records import saving
from funduscope.records.patient import Patient
from funduscope.records.store import Store
from funduscope.records.visit import Visit, new_id

folder, template = Path(sys.argv[1]), Visit.model_validate_json(Path(sys.argv[2]).read_text())


def save_until_killed():
    store = Store(folder)
    print("saving", os.getpid(), flush=True)
    while True:
        visit = template.model_copy(update={"id": new_id(), "patient": Patient(id=new_id())})
        saving.save(store, visit, {f"{n}.jpg": os.urandom(50_000) for n in range(4)}, "test")
        os.write(1, f"{visit.id}\n".encode())


# A fork for each life, since importing takes far longer than saving.
for _ in sys.stdin:
    if os.fork() == 0:
        save_until_killed()
    print("died", os.wait()[1], flush=True)
