"""What `funduscope serve` adds to a patient's time, and how it bears several clients."""

import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import psutil
from rich.table import Table

from funduscope.errors import FunduscopeError
from funduscope.screener import Screener
from funduscope.store import throwaway_store
from funduscope.system.console import number_table
from funduscope_bench.context import screen_options
from funduscope_bench.report import Report

_WARM_UP = 3


def measure_service(screener: Screener, files: Sequence[Path], runs: int, clients: int) -> Report:
    """A call in this process takes turns with a request. The clients share the machine."""
    left, right = (file.read_bytes() for file in files)
    with _serving(screener) as (process, client), _peak_memory(process) as peak:

        def request(_: object = None) -> None:
            client.post("/v1/screen", files={"left": left, "right": right}).raise_for_status()

        def rate(at_once: int) -> float:
            with ThreadPoolExecutor(at_once) as pool:
                count = max(runs, 2 * at_once)
                return round(count / _seconds(lambda: list(pool.map(request, range(count)))), 2)

        turns = [
            (_seconds(lambda: screener.screen(left, right)), _seconds(request))
            for _ in range(_WARM_UP + runs)
        ][_WARM_UP:]
        rates = {str(at_once): rate(at_once) for at_once in dict.fromkeys((1, clients))}
    direct, served = (1000 * statistics.median(times) for times in zip(*turns, strict=True))
    return {
        "direct_ms": {"median": round(direct, 1)},
        "http_ms": {"median": round(served, 1)},
        "http_adds": round(served / direct - 1, 3),
        "patients_per_second": rates,
        "peak_mb": round(peak[0] / 1e6),
    }


def service_table(report: Report) -> Table:
    rows = [
        ["A patient, called directly (ms)", str(report["direct_ms"]["median"])],
        ["Over HTTP (ms)", str(report["http_ms"]["median"])],
        ["HTTP adds", f"{report['http_adds']:.1%}"],
        *(
            [f"Patients a second, {n} at once", str(r)]
            for n, r in report["patients_per_second"].items()
        ),
        ["The service's peak memory (MB)", report["peak_mb"]],
    ]
    return number_table(["", ""], rows)


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@contextmanager
def _serving(screener: Screener) -> Iterator[tuple[psutil.Process, httpx2.Client]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with throwaway_store() as store:
        start = [sys.executable, "-c", "from funduscope_ui.cli import main; main()", "serve"]
        command = map(
            str, [*start, "--port", port, "--data-dir", store.folder, *screen_options(screener)]
        )
        with (
            subprocess.Popen(list(command), stdout=subprocess.PIPE) as process,
            httpx2.Client(
                base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False
            ) as client,
        ):
            try:
                if not (process.stdout and process.stdout.readline()):
                    raise FunduscopeError("funduscope serve did not start")
                yield psutil.Process(process.pid), client
            finally:
                process.kill()


@contextmanager
def _peak_memory(process: psutil.Process) -> Iterator[list[int]]:
    """In bytes, sampled fifty times a second."""
    peak, done = [0], threading.Event()

    def sample() -> None:
        while not done.wait(0.02):
            peak[0] = max(peak[0], process.memory_info().rss)

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()
