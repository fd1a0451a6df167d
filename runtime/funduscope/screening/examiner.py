"""Take photographs through decoding, the gate and the networks that it lets them reach."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from funduscope.backends.session import Session
from funduscope.bundle.manifest import GateModel, GlaucomaModel, GradingModel
from funduscope.clinical import URGENT, Condition
from funduscope.conditions.glaucoma import GlaucomaFinding
from funduscope.conditions.retinopathy import DrFinding
from funduscope.errors import UnreadablePhotoError
from funduscope.gate.measurements import MEASURED_SIZE, Measurements, fingerprint, measure
from funduscope.gate.problems import Caution, Problem
from funduscope.gate.reading import Reading, read_outputs
from funduscope.gate.verdict import Verdict, judge
from funduscope.photo.crop import field_mask
from funduscope.photo.disc import crop_disc
from funduscope.photo.retina import Retina, load_retina
from funduscope.photo.source import PhotoFile, Source, read
from funduscope.result.eyes import PhotoResult
from funduscope.screening.networks import grade_crops, judge_discs
from funduscope.system.arrays import Floats, Pixels
from funduscope.system.storage import sha256
from funduscope.system.timing import Stopwatch


@dataclass(frozen=True)
class Examined:
    """A photograph's result, with what is needed to compare it with labels or another one."""

    result: PhotoResult
    retina: Retina | None = None
    fingerprint: Floats | None = None


@dataclass(frozen=True)
class _Prepared:
    result: PhotoResult
    file: PhotoFile
    retina: Retina
    gate_crop: Pixels
    field_crop: Pixels
    measured: Measurements
    fingerprint: Floats


@dataclass(frozen=True)
class Examiner:
    gate: GateModel
    dr: GradingModel
    sessions: Mapping[str, Session]
    glaucoma: GlaucomaModel | None = None

    def examine(
        self,
        sources: Sequence[Source],
        watch: Stopwatch,
        conditions: Sequence[Condition] = (Condition.DR,),
    ) -> list[Examined]:
        """One result for each source, in order. A bad file spoils only its own."""
        with watch("prepare"), ThreadPoolExecutor(1) as helper:
            # This thread takes every other photograph itself, which saves starting a second helper.
            theirs = helper.map(self._prepare, sources[1::2])
            ours = iter([self._prepare(source) for source in sources[::2]])
            loaded = [next(theirs if i % 2 else ours) for i in range(len(sources))]
        photos = [photo for photo in loaded if isinstance(photo, _Prepared)]
        with watch("gate"):
            readings = read_outputs(self.sessions["gate"].run([p.gate_crop for p in photos]))
            verdicts = [
                judge(reading, p.measured, p.retina.field, p.retina.diameter, self.gate.limits)
                for p, reading in zip(photos, readings, strict=True)
            ]
        results = [replace(p.result, reading=r) for p, r in zip(photos, readings, strict=True)]
        if Condition.DR in conditions:
            with watch("dr"):
                grades = self._grade(photos, verdicts)
            results = [_with_grade(r, verdicts[i], grades.get(i)) for i, r in enumerate(results)]
        if self.glaucoma and Condition.GLAUCOMA in conditions:
            with watch("glaucoma"):
                discs = self._judge_discs(self.glaucoma, photos, readings, verdicts)
            results = [_with_risk(r, verdicts[i], discs.get(i)) for i, r in enumerate(results)]
        else:
            results = [_with_disc_caution(r, verdicts[i]) for i, r in enumerate(results)]
        examined = (
            Examined(result, p.retina, p.fingerprint)
            for result, p in zip(results, photos, strict=True)
        )
        return [next(examined) if isinstance(p, _Prepared) else Examined(p) for p in loaded]

    def _prepare(self, source: Source) -> _Prepared | PhotoResult:
        checksum = None
        try:
            file = read(source)
            checksum = sha256(file.data)
            retina = load_retina(file, max(self.gate.input_size, self.dr.input_size))
        except UnreadablePhotoError as error:
            return PhotoResult(error.name, checksum, (Problem.UNREADABLE,), cause=error.cause)
        sizes = (self.gate.input_size, self.dr.input_size, MEASURED_SIZE)
        crops = {size: retina.crop(size) for size in set(sizes)}
        gate_crop, field_crop, measured_crop = (crops[size] for size in sizes)
        mask = field_mask(retina.field, MEASURED_SIZE)
        return _Prepared(
            PhotoResult(file.name, checksum, crop=field_crop),
            file,
            retina,
            gate_crop,
            field_crop,
            measure(measured_crop, mask),
            fingerprint(measured_crop, mask),
        )

    def _grade(
        self, photos: Sequence[_Prepared], verdicts: Sequence[Verdict]
    ) -> dict[int, DrFinding]:
        crops = {i: photo.field_crop for i, photo in enumerate(photos) if verdicts[i].legible}
        findings = grade_crops(self.sessions["dr"], list(crops.values()), self.dr.calibration)
        return dict(zip(crops, findings, strict=True))

    def _judge_discs(
        self,
        model: GlaucomaModel,
        photos: Sequence[_Prepared],
        readings: Sequence[Reading],
        verdicts: Sequence[Verdict],
    ) -> dict[int, tuple[GlaucomaFinding, Pixels]]:
        crops = {
            i: crop_disc(
                p.file, p.retina, readings[i].disc_window(model.crop_radii), model.input_size
            )
            for i, p in enumerate(photos)
            if verdicts[i].disc_problem is None
        }
        findings = judge_discs(self.sessions["glaucoma"], list(crops.values()), model.calibration)
        return {i: (finding, crops[i]) for i, finding in zip(crops, findings, strict=True)}


def _with_grade(result: PhotoResult, verdict: Verdict, dr: DrFinding | None) -> PhotoResult:
    problems, warnings = [], []
    if verdict.field_problem:
        # Bleeding and scars cloud a photograph. Sending that eye for a retake would only delay it.
        if dr and dr.grade >= URGENT:
            warnings.append(Caution.POOR_QUALITY)
        else:
            problems, dr = [verdict.field_problem], None
    if dr and not verdict.shows_macula:
        if dr.referable:
            warnings.append(Caution.MACULA_NOT_VISIBLE)
        else:
            problems.append(Problem.MACULA_NOT_VISIBLE)
    return replace(result, problems=tuple(problems), warnings=tuple(warnings), dr=dr)


def _with_risk(
    result: PhotoResult, verdict: Verdict, found: tuple[GlaucomaFinding, Pixels] | None
) -> PhotoResult:
    if found:
        return replace(result, glaucoma=found[0], disc_crop=found[1])
    problems = dict.fromkeys((*result.problems, verdict.disc_problem))
    return replace(result, problems=tuple(filter(None, problems)))


def _with_disc_caution(result: PhotoResult, verdict: Verdict) -> PhotoResult:
    """With glaucoma switched off, an unclear disc stops nothing."""
    if result.dr and verdict.disc_problem:
        return replace(result, warnings=(*result.warnings, Caution.DISC_NOT_VISIBLE))
    return result
