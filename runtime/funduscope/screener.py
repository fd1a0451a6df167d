"""The library's entry point."""

import copy
import io
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Self

from funduscope.backends.runner import Runner
from funduscope.backends.session import Session
from funduscope.bundle import Bundle, open_bundle
from funduscope.clinical import Eye, Unphotographed, is_child
from funduscope.conditions import Condition
from funduscope.errors import BundleError, FunduscopeError
from funduscope.intervals import STANDARD, Intervals
from funduscope.photo.files.source import Source
from funduscope.result import ScreeningResult
from funduscope.result.known import Known
from funduscope.result.reasons import assessed
from funduscope.screening.camera_setup import Setups
from funduscope.screening.crosscheck import sort_into_eyes
from funduscope.screening.examiner import Examined, Examiner
from funduscope.screening.networks import conditions_of
from funduscope.screening.referral import case_of, conclude
from funduscope.system.compute import Backend, Precision
from funduscope.system.timing import Stopwatch
from funduscope.vision import UNMEASURED, Vision

Photos = Source | Iterable[Source] | None
Conditions = Iterable[Condition | str] | None


class Screener:
    """Screens patients with one bundle on one backend. It may be shared between threads.

    `bundle` is a folder, by default the shipped one. `backend` is "auto", "tensorrt" or "cpu".
    `precision` is "auto", "fp16" on TensorRT, or "fp32" on the CPU.
    """

    def __init__(
        self,
        bundle: str | os.PathLike[str] | None = None,
        backend: str = "auto",
        precision: str = "auto",
    ) -> None:
        opened = open_bundle(bundle)
        if missing := next((t for t in ("gate", "dr") if t not in opened.manifest.tasks), None):
            raise BundleError(f"{opened.folder}: cannot screen without a {missing} model")
        self.runner = Runner(opened, backend, precision)
        self._use(opened, self.runner.sessions)

    def _use(self, bundle: Bundle, sessions: dict[str, Session]) -> None:
        models = bundle.manifest.models
        assert models.gate
        assert models.dr
        self.bundle, self.sessions = bundle, sessions
        self.conditions = conditions_of(bundle)
        """What this bundle can screen for."""
        self._examiner = Examiner(models.gate, models.dr, sessions, models.glaucoma)

    def with_cameras(self, setups: Setups) -> Self:
        """A view that judges each photograph as its camera's setup says. It shares the networks."""
        view = copy.copy(self)
        view._examiner = replace(self._examiner, setups=setups)
        return view

    @property
    def backend(self) -> Backend:
        """Under "auto", it becomes the CPU if the GPU fails."""
        return self.runner.backend

    @property
    def precision(self) -> Precision:
        """The lowest that any network runs in."""
        return self.runner.precision

    def screen(
        self,
        left: Photos = None,
        right: Photos = None,
        *,
        patient: str | None = None,
        left_out: int | Sequence[str] = 0,
        conditions: Conditions = None,
        unphotographed: Mapping[Eye, Unphotographed] | None = None,
        intervals: Intervals = STANDARD,
        photographed: date | None = None,
        vision: Vision = UNMEASURED,
        known: Sequence[Known] = (),
        born: date | None = None,
    ) -> ScreeningResult:
        """Screen one patient. Each eye takes a path, bytes, or a list of them.

        A file that cannot be read or judged is reported in the result; it raises nothing.
        `left_out` names, or counts, other files that may be this patient's; then nobody is cleared.
        `conditions` defaults to all that the bundle has. `unphotographed` says why an eye has no
        photograph. `photographed` defaults to the earliest day that the files themselves give.
        Poor `vision` refers too. A finding that is `known` to an eye clinic does not refer afresh.
        A child, by the day that they were `born` or else by DICOM tags, is never cleared.
        """
        screened_for, watch = self._chosen(conditions), Stopwatch()
        with watch("total"):
            given = [(Eye.RIGHT, s) for s in _listed(right)] + [
                (Eye.LEFT, s) for s in _listed(left)
            ]
            examined = self._examine([source for _, source in given], watch, screened_for)
            result = self.conclude(
                [(eye, each) for (eye, _), each in zip(given, examined, strict=True)],
                patient=patient,
                left_out=left_out,
                conditions=screened_for,
                unphotographed=unphotographed,
                intervals=intervals,
                photographed=photographed,
                vision=vision,
                known=known,
                born=born,
            )
        return replace(result, timings_ms=dict(watch.milliseconds))

    def examine(self, photos: Photos, conditions: Conditions = None) -> list[Examined]:
        """Judge each photograph by itself, with no patient and no referral decision."""
        return self._examine(_listed(photos), Stopwatch(), self._chosen(conditions))

    def would_repeat(self, examined: Examined, conditions: Collection[Condition]) -> bool:
        """Whether its camera is still set up as it was when it was examined for these."""
        if (camera := examined.result.camera) is None:
            return False
        return self._examiner.setups(camera.signature).as_used_for(conditions) == camera

    def _examine(
        self, sources: Sequence[Source], watch: Stopwatch, conditions: Sequence[Condition]
    ) -> list[Examined]:
        return self.runner.attempt(lambda: self._examiner.examine(sources, watch, conditions))

    def conclude(
        self,
        photos: Sequence[tuple[Eye, Examined]],
        *,
        patient: str | None = None,
        left_out: int | Sequence[str] = 0,
        conditions: Conditions = None,
        unphotographed: Mapping[Eye, Unphotographed] | None = None,
        intervals: Intervals = STANDARD,
        side_in_doubt: Collection[Eye] = (),
        photographed: date | None = None,
        vision: Vision = UNMEASURED,
        known: Sequence[Known] = (),
        born: date | None = None,
    ) -> ScreeningResult:
        """The rest of `screen`, for photographs that were examined for the same conditions.

        `side_in_doubt` has the eyes for which a file's name or tags claim the other.
        """
        screened_for = self._chosen(conditions)
        excuses = {Eye(eye): Unphotographed(why) for eye, why in (unphotographed or {}).items()}
        for eye, _ in photos:
            if eye in excuses:
                raise FunduscopeError(
                    f"the {eye} eye has a photograph, yet is marked {excuses[eye]}"
                )
        eyes = sort_into_eyes(photos)
        days = filter(None, (examined.result.taken for _, examined in photos))
        photographed = photographed or min(days, default=None)
        day = photographed or date.today()
        seen = case_of(eyes, left_out, screened_for, excuses, side_in_doubt)
        child = is_child(born, day) if born else seen.child
        case = replace(
            seen, intervals=intervals, vision=vision, known=tuple(known), day=day, child=child
        )
        decision = conclude(case, date.today())
        covered = assessed(screened_for, decision.notes)
        return ScreeningResult(
            patient=patient,
            screened_for=covered,
            unassessed=tuple(each for each in screened_for if each not in covered),
            outcome=decision.outcome,
            advice=decision.advice,
            eyes=eyes,
            bundle_name=self.bundle.manifest.name,
            bundle_sha256=self.bundle.sha256,
            calibrated=self.bundle.manifest.calibrated,
            backend=self.backend.value,
            timings_ms={},
            unphotographed=excuses,
            interval=decision.interval,
            precision=self.precision.value,
            gpu_failure=self.runner.gpu_failure,
            reasons=decision.reasons,
            notes=decision.notes,
            photographed=photographed,
            vision=vision,
            known=tuple(known),
        )

    def _chosen(self, conditions: Conditions) -> tuple[Condition, ...]:
        if conditions is None:
            return self.conditions
        wanted = {conditions} if isinstance(conditions, str) else set(conditions)
        if lacking := wanted - set(self.conditions):
            raise BundleError(f"{self.bundle.folder}: this bundle has no {min(lacking)} model")
        return tuple(condition for condition in self.conditions if condition in wanted)

    def close(self) -> None:
        self.runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _listed(photos: Photos) -> list[Source]:
    if photos is None:
        return []
    if isinstance(photos, io.IOBase):  # it would iterate as lines
        raise TypeError("give a path or the file's bytes, not an open file")
    if isinstance(photos, str | bytes | bytearray | memoryview) or not isinstance(photos, Iterable):
        return [photos]
    return list(photos)
