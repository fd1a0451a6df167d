"""Time a patient's screening, stage by stage."""

import io
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from rich import box
from rich.table import Table

from funduscope.clinical import Eye
from funduscope.errors import FunduscopeError
from funduscope.problems import Problem
from funduscope.progress import track
from funduscope.sample import sample_photo
from funduscope.screener import Screener
from funduscope_bench.context import context

_WARM_UP = 3
_CAMERA_FRAME = (4288, 2848)
_CAMERA_FIELD = 3400


def measure_latency(
    screener: Screener, files: tuple[Path, Path] | None, runs: int
) -> dict[str, Any]:
    """`files` are the left and right photograph. A backend returns only once the GPU is done."""
    with tempfile.TemporaryDirectory() as scratch:
        left, right = files or (_camera_sized(eye, Path(scratch)) for eye in (Eye.LEFT, Eye.RIGHT))
        for _ in range(_WARM_UP):
            for photo in screener.screen(left, right).photos:
                if (
                    photo.dr is None or Problem.DISC_NOT_VISIBLE in photo.problems
                ):  # skips a network
                    cause = photo.cause or ", ".join(photo.problems)
                    raise FunduscopeError(
                        f"{photo.name}: cannot be timed, as it is refused: {cause}"
                    )
        timed = track(range(runs), "Timing", runs)
        timings = [screener.screen(left, right).timings_ms for _ in timed]
    stages = {stage: [timing[stage] for timing in timings] for stage in timings[0]}
    return context(screener) | {
        "photographs": [left.name, right.name],
        "runs": runs,
        "stages_ms": {
            stage: {
                "median": round(float(np.median(times)), 1),
                "p95": round(float(np.percentile(times, 95)), 1),
            }
            for stage, times in stages.items()
        },
    }


def latency_table(report: dict[str, Any]) -> Table:
    table = Table("Stage", box=box.SIMPLE_HEAD, caption=", ".join(report["machine"].values()))
    table.title = f"One patient on {report['backend']}, {report['runs']} runs"
    for heading in ("Median (ms)", "95th percentile (ms)"):
        table.add_column(heading, justify="right")
    for stage, times in report["stages_ms"].items():
        table.add_row(stage, f"{times['median']:.1f}", f"{times['p95']:.1f}")
    return table


def _camera_sized(eye: Eye, folder: Path) -> Path:
    """The sample as a 12-megapixel camera would frame and save it."""
    field = Image.open(io.BytesIO(sample_photo(eye).data)).resize((_CAMERA_FIELD,) * 2)
    frame = Image.new("RGB", _CAMERA_FRAME)
    frame.paste(field, ((frame.width - field.width) // 2, (frame.height - field.height) // 2))
    path = folder / f"sample_12mp_{eye}.jpg"
    frame.save(path, quality=92)
    return path
