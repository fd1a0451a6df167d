"""Adds photographs to visits and saves them until it is killed, printing each step once done."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from funduscope import Clinic, Eye, PhotoFile, Screener, Store
from funduscope.photo.sample import sample_photo
from funduscope.records.visit import new_id
from funduscope.system.storage import sha256

screener = Screener(backend="cpu")
(examined,) = screener.examine(sample_photo(Eye.LEFT))
# The networks' threads do not survive a fork, so every file gets this one's findings.
screener.examine = lambda file, conditions: [
    replace(examined, result=replace(examined.result, name=file.name, sha256=sha256(file.data)))
]


def work_until_killed():
    clinic = Clinic(Store(Path(sys.argv[1])), screener)
    print("working", os.getpid(), flush=True)
    while True:
        draft = clinic.start_visit(new_id())
        for _ in range(3):
            file = PhotoFile("a.jpg", os.urandom(200_000))
            draft.add(Eye.LEFT, file)
            os.write(1, f"added {sha256(file.data)}\n".encode())
        os.write(1, f"saved {draft.save().id}\n".encode())


for _ in sys.stdin:
    if os.fork() == 0:
        work_until_killed()
    print("died", os.wait()[1], flush=True)
