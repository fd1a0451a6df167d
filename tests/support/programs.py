"""Run a program beside a test, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

FUNDUSCOPE = Path(sys.executable).with_name("funduscope")


def program(name):
    """Not pynetdicom's own storescu and echoscu, which lie beside Python."""
    folders = [f for f in os.get_exec_path() if not (Path(f) / "funduscope").exists()]
    if found := shutil.which(name, path=os.pathsep.join(["/usr/bin", "/usr/sbin", *folders])):
        return found
    pytest.skip(f"needs {name} on PATH")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(address, port):
    with socket.socket() as client:
        return client.connect_ex((address, port)) == 0


def eventually(get, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := get()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


@contextmanager
def running(command, port, log, **options):
    """Once `port` answers. It ends with a kill, as in a power cut."""
    with (
        log.open("a") as out,
        subprocess.Popen(list(map(str, command)), stdout=out, stderr=out, **options) as process,
    ):
        try:
            eventually(lambda: answers("127.0.0.1", port) or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield process
        finally:
            process.kill()


def certificate(folder):
    """A self-signed one for 127.0.0.1, and its key."""
    files = folder / "cert.pem", folder / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=kiosk"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]]
    subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
    return files
