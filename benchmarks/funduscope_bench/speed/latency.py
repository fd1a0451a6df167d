"""Time a patient's screening, stage by stage, taking turns with the rivals."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rich.table import Table

from funduscope.backends.session import Session
from funduscope.clinical import Eye
from funduscope.errors import BackendError, FunduscopeError
from funduscope.screener import Screener
from funduscope.system.arrays import Pixels
from funduscope.system.compute import Backend, Precision
from funduscope.system.console import number_table
from funduscope.system.machine import installed_version
from funduscope.system.parallel import map_on_two_threads
from funduscope.system.progress import track
from funduscope.system.timing import Stopwatch
from funduscope_bench.context import RIVALS, context, screen_options
from funduscope_bench.report import Report
from funduscope_bench.rivals.runtimes import Runner, rival_runtimes
from funduscope_bench.speed.floor import multiply_adds, peak_rate
from funduscope_bench.speed.preparing import preparing_parts
from funduscope_bench.speed.processes import cold_start
from funduscope_bench.speed.stand_ins import camera_pair

OURS = "Funduscope"
STOCK = "stock pipeline"

_WARM_UP = 3
_SETTLE = 0.05  # seconds, for the last contender's threads to stop spinning
_BATCHES = (1, 2, 4)  # patients
_ROUNDS_PER_SLOW_RUN = 8  # whole processes and batches are timed this much less often

Files = tuple[Path, Path]
Contender = Callable[[], Mapping[str, float]]
"""Does one patient's work, and gives the milliseconds by stage."""


def measure_latency(
    screener: Screener, files: Files | None, runs: int, rivals: bool = True
) -> Report:
    """`files` are the left and right photograph. A backend returns only once the GPU is done.

    With `rivals`, the machine's other backend and whatever else is installed are timed too.
    """
    with TemporaryDirectory() as scratch, ExitStack() as opened:
        files = files or camera_pair(Path(scratch))
        inputs = _network_inputs(screener, files)
        slow_runs = -(-runs // _ROUNDS_PER_SLOW_RUN)
        others = map(opened.enter_context, _other_precisions(screener)) if rivals else ()
        screeners = {_name(OURS, s.precision): s for s in (screener, *others)}
        starts = {n: cold_start(files, screen_options(s), slow_runs) for n, s in screeners.items()}
        rates = {name: _throughput(s, files, slow_runs) for name, s in screeners.items()}
        contenders: dict[tuple[str, str], Contender] = {}
        for name, each in screeners.items():
            contenders["pipelines", name] = partial(_screen, each, files)
            runners = {task: _as_screened(session) for task, session in each.sessions.items()}
            contenders["networks", name] = partial(_run_networks, runners, inputs)
        if rivals:
            contenders |= _rivals(list(screeners.values()), files, inputs)
        timings = _take_turns(contenders, runs)
        operations = 2 * sum(multiply_adds(screener.bundle.graph(task)) for task in inputs)
        floors = {s.precision.value: _floor(operations, s.precision) for s in screeners.values()}
    return context(screener, *RIVALS) | {
        "kind": "latency",
        "photographs": [file.name for file in files],
        "runs": runs,
        "stages_ms": timings["pipelines"][_name(OURS, screener.precision)],
        **{group: timings[group] for group in ("pipelines", "networks", "preparing")},
        "cold_start": starts,
        "patients_per_second": rates,
        "multiply_adds": operations,
        "floor": floors,
    }


def timing_table(title: str, rows: Mapping[str, Mapping[str, float]]) -> Table:
    cells = ([name, *map(str, times.values())] for name, times in rows.items())
    return number_table([title, "Median (ms)", "95th percentile", "99th percentile"], cells)


def _name(runtime: str, precision: Precision) -> str:
    return f"{runtime}, {precision.upper()}"


def _other_precisions(screener: Screener) -> Iterator[Screener]:
    for precision in (Precision.FP16, Precision.FP32):
        if precision is not screener.precision:
            with suppress(BackendError):  # this machine does not have it
                yield Screener(screener.bundle.folder, Backend.AUTO, precision)


def _network_inputs(screener: Screener, files: Files) -> dict[str, Pixels]:
    examined, models = screener.examine(files), screener.bundle.manifest.tasks
    for photo in (each.result for each in examined):
        if photo.dr is None or photo.problems:  # it skips a network
            cause = photo.cause or ", ".join(photo.problems)
            raise FunduscopeError(f"{photo.name}: cannot be timed, as it is refused: {cause}")
    crops = {
        "gate": [e.retina and e.retina.crop(models["gate"].input_size) for e in examined],
        "dr": [e.result.crop for e in examined],
        "glaucoma": [e.result.disc_crop for e in examined],
    }
    return {task: np.array(crops[task]) for task in models}


def _screen(screener: Screener, files: Files) -> Mapping[str, float]:
    return screener.screen(*files).timings_ms


def _as_screened(session: Session) -> Runner:
    """On a CPU each eye has its own thread."""
    if session.prefers_batches:
        return session.run
    return lambda batch: map_on_two_threads(session.run, np.split(batch, len(batch)))


def _run_networks(runners: Mapping[str, Runner], inputs: Mapping[str, Pixels]) -> dict[str, float]:
    watch = Stopwatch()
    with watch("total"):
        for task, batch in inputs.items():
            with watch(task):
                runners[task](batch)
    return dict(watch.milliseconds)


def _timed(work: Callable[[], object]) -> dict[str, float]:
    watch = Stopwatch()
    with watch("total"):
        work()
    return dict(watch.milliseconds)


def _rivals(
    screeners: Sequence[Screener], files: Files, inputs: Mapping[str, Pixels]
) -> dict[tuple[str, str], Contender]:
    graphs = [screeners[0].bundle.graph(task) for task in inputs]
    found: dict[tuple[str, str], Contender] = {}
    if installed_version("timm"):  # so the train extra is there
        from funduscope_bench.rivals.pytorch import StockPipeline

        found["pipelines", STOCK] = partial(StockPipeline(), files)
    for precision in (screener.precision for screener in screeners):
        for name, runners in rival_runtimes(graphs, precision):
            found["networks", _name(name, precision)] = partial(_run_networks, runners, inputs)
    sizes = [inputs[task].shape[1] for task in ("gate", "dr")]
    for name, part in preparing_parts(files[0], sizes).items():
        found["preparing", name] = partial(_timed, part)
    return found


def _take_turns(contenders: Mapping[tuple[str, str], Contender], runs: int) -> dict[str, Report]:
    """Each round runs everyone once, in a new order, so that a busy spell falls on all alike."""
    times: dict[tuple[str, str], list[Mapping[str, float]]] = {key: [] for key in contenders}
    keys, rng = list(contenders), np.random.default_rng(0)
    warm_up = min(_WARM_UP, runs)
    for _ in track(range(warm_up + runs), "Timing", warm_up + runs):
        for position in rng.permutation(len(keys)):
            time.sleep(_SETTLE)
            times[keys[position]].append(contenders[keys[position]]())
    summary: dict[str, Report] = defaultdict(dict)
    for (group, name), taken in times.items():
        summary[group][name] = {
            stage: _percentiles([each[stage] for each in taken[warm_up:]]) for stage in taken[0]
        }
    return summary


def _percentiles(times: Sequence[float]) -> dict[str, float]:
    values = np.percentile(times, (50, 95, 99)).round(1).tolist()
    return dict(zip(("median", "p95", "p99"), values, strict=True))


def _throughput(screener: Screener, files: Files, runs: int) -> dict[str, float]:
    """By the number of patients whose photographs are examined in one call."""

    def rate(patients: int) -> float:
        started = time.perf_counter()
        examined = screener.examine(files * patients)
        for left, right in zip(examined[::2], examined[1::2], strict=True):
            screener.conclude([(Eye.LEFT, left), (Eye.RIGHT, right)])
        return patients / (time.perf_counter() - started)

    rates = np.median([[rate(patients) for patients in _BATCHES] for _ in range(runs)], axis=0)
    return dict(zip(map(str, _BATCHES), rates.round(2).tolist(), strict=True))


def _floor(operations: int, precision: Precision) -> Report | None:
    if (rate := peak_rate(precision)) is None:
        return None
    return {"peak_giga_multiply_adds": round(rate / 1e9), "ms": round(1000 * operations / rate, 1)}
