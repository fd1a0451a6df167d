"""A clinic's day with an installed Funduscope. .ci/run runs it on Linux, and wine.sh on Windows.

Run it with the installation's Python, in an empty folder.
"""

import json
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import httpx2
import psutil

from funduscope import Eye
from funduscope.photo.sample import sample_photo

FUNDUSCOPE = Path(sys.executable).with_name("funduscope")
RECORDS, RESTORED = ("--data-dir", "clínica #1"), ("--data-dir", "restored")


def run(*arguments, status=0):
    # Into files, as Wine's desktop would inherit a pipe and keep it open.
    with TemporaryFile() as out, TemporaryFile() as err:
        done = subprocess.run([FUNDUSCOPE, *arguments], stdout=out, stderr=err)
        out.seek(0)
        err.seek(0)
        printed, complaint = (file.read().decode(errors="replace") for file in (out, err))
    assert done.returncode == status, printed + complaint
    return complaint if status else printed


def visits(records):
    return [json.loads(line) for line in run("records", "list", "--json", *records).splitlines()]


def kiosk_page():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    kiosk = psutil.Popen([FUNDUSCOPE, "kiosk", "--no-browser", "--port", str(port), *RESTORED])
    try:
        while kiosk.poll() is None:
            with suppress(httpx2.TransportError):
                return httpx2.get(f"http://127.0.0.1:{port}", trust_env=False)
            time.sleep(0.5)
        raise AssertionError("the kiosk stopped")
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*kiosk.children(recursive=True), kiosk):
                process.kill()


Path("camera").mkdir()
for eye in Eye:
    Path("camera", f"1_{eye}.jpg").write_bytes(sample_photo(eye).data)
assert json.loads(run("screen", "camera", "--json"))["outcome"] == "no_referral"

run("records", "import", "camera", *RECORDS)
run("records", "backup", "backup.zip", *RECORDS)
run("records", "restore", "backup.zip", *RESTORED)
(visit,) = visits(RESTORED)
assert (visit["patient"], visit["outcome"]) == ("1", "no_referral"), visit
run("records", "pdf", visit["visit"], "report.pdf", *RESTORED)
run("records", "letter", visit["visit"], "letter.pdf", "--language", "ar", *RESTORED)
for name in ("report.pdf", "letter.pdf"):
    assert Path(name).read_bytes().startswith(b"%PDF")

run("records", "move", visit["visit"], "2", "--yes", *RECORDS)
run("records", "erase", "2", "--yes", *RECORDS)
assert not list(Path(RECORDS[1]).rglob("*.age"))
if sys.platform == "win32":
    assert "network share" in run("records", "list", "--data-dir", r"\\localhost\x", status=1)

assert kiosk_page().status_code == 200
print(f"On {sys.platform}: screened, stored, backed up, restored, printed, moved and erased.")
