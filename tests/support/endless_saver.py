"""Saves visits until it is killed, printing each one's ID once the save has returned."""

import os
import sys
from pathlib import Path

from funduscope.clinic.visits import saving
from funduscope.records.patient import Patient
from funduscope.records.visit import Visit, new_id
from funduscope.store import Store

folder, template = Path(sys.argv[1]), Visit.model_validate_json(Path(sys.argv[2]).read_text())


def save_until_killed():
    store = Store(folder)
    print("saving", os.getpid(), flush=True)
    while True:
        visit = template.model_copy(update={"id": new_id(), "patient": Patient(id=new_id())})
        names = ("left-1.jpg", "right-1.jpg", "left-1-field.jpg", "right-1-field.jpg")
        saving.save(store, visit, {name: os.urandom(50_000) for name in names}, "test")
        os.write(1, f"{visit.id}\n".encode())


# A fork for each life, since importing takes far longer than saving.
for _ in sys.stdin:
    if os.fork() == 0:
        save_until_killed()
    print("died", os.wait()[1], flush=True)
