"""Upgrade, back up or restore again and again, dying one step later each time.

Usage: TASK SOURCE OUT. Each attempt is left in OUT/N, and the last is whole.
"""

import itertools
import os
import shutil
import sys
from pathlib import Path

import keyring  # noqa: F401 (so that no attempt has to import these)

from funduscope import Clinic, Store
from funduscope.clinic import migrations  # noqa: F401

task, source, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
STEPS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir"}


def attempt(folder, last):
    steps = itertools.count()
    sys.addaudithook(
        lambda event, about: (
            event in STEPS and str(folder) in str(about[0]) and next(steps) == last and os._exit(9)
        )
    )
    if task == "restore":
        Clinic.restore(source, folder / "records")
    else:
        store = Store(folder / "records")
        if task == "backup":
            Clinic.as_owner(store).back_up(folder / "stick" / "backup.zip")
    os._exit(0)


for last in itertools.count():
    (out / str(last)).mkdir(parents=True)
    if task != "restore":
        shutil.copytree(source, out / str(last) / "records")
    if os.fork() == 0:
        attempt(out / str(last), last)
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) != 9:
        sys.exit(status)
