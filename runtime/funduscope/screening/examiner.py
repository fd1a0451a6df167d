"""Take photographs through decoding, the gate and the networks that it lets them reach."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from funduscope.backends.session import Session
from funduscope.bundle.manifest import GateModel, GlaucomaModel, GradingModel, Models
from funduscope.conditions import Condition
from funduscope.errors import UnreadablePhotoError
from funduscope.gate.measurements import MEASURED_SIZE, Measurements, fingerprint, measure
from funduscope.gate.problems import Problem
from funduscope.gate.reading import Reading, read_outputs
from funduscope.gate.verdict import Verdict, check_disc_exposure, check_macula_light, judge
from funduscope.photo.crop import field_mask
from funduscope.photo.disc import crop_disc
from funduscope.photo.files.signature import signature_of
from funduscope.photo.files.source import PhotoFile, Source, read
from funduscope.photo.retina import Retina, load_retina
from funduscope.result.eyes import PhotoResult
from funduscope.screening.abnormal_disc import OTHER, with_abnormal_disc
from funduscope.screening.admission import admit
from funduscope.screening.camera_setup import Setups, as_shipped
from funduscope.screening.networks import Findings, find
from funduscope.system.arrays import Floats, Pixels
from funduscope.system.parallel import map_on_two_threads
from funduscope.system.storage import sha256
from funduscope.system.timing import Stopwatch

_UNKNOWN = "?"  # the signature of a picture that decodes, though its header says nothing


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
    measured_crop: Pixels
    measured_mask: Pixels
    measured: Measurements
    fingerprint: Floats
    signature: str


@dataclass(frozen=True)
class Examiner:
    gate: GateModel
    dr: GradingModel
    sessions: Mapping[str, Session]
    glaucoma: GlaucomaModel | None = None
    setups: Setups = as_shipped

    def examine(
        self,
        sources: Sequence[Source],
        watch: Stopwatch,
        conditions: Sequence[Condition] = (Condition.DR,),
    ) -> list[Examined]:
        """One result for each source, in order. A bad file spoils only its own."""
        if self.sessions["gate"].prefers_batches:
            return self._examine(sources, watch, conditions)
        # A core for each eye: neither waits for the other between stages, nor inside a layer.
        watches = [Stopwatch(), Stopwatch()]
        examined = map_on_two_threads(
            lambda i: self._examine([sources[i]], watches[i % 2], conditions)[0],
            range(len(sources)),
        )
        watch.add(max(watches, key=lambda lane: sum(lane.milliseconds.values())))
        return examined

    def _examine(
        self, sources: Sequence[Source], watch: Stopwatch, conditions: Sequence[Condition]
    ) -> list[Examined]:
        with watch("prepare"):
            loaded = map_on_two_threads(self._prepare, sources)
        photos = [photo for photo in loaded if isinstance(photo, _Prepared)]
        with watch("gate"):
            readings = read_outputs(self.sessions["gate"].run([p.gate_crop for p in photos]))
            verdicts = [self._judge(p, r) for p, r in zip(photos, readings, strict=True)]
        heads = Models(dr=self.dr, glaucoma=self.glaucoma).heads
        wanted = {name: head for name, head in heads.items() if name in conditions}
        by_signature = {each: self.setups(each) for each in {photo.signature for photo in photos}}
        setups = [by_signature[photo.signature] for photo in photos]
        results = [
            replace(photo.result, reading=reading, camera=setup.as_used_for(wanted))
            for photo, reading, setup in zip(photos, readings, setups, strict=True)
        ]
        found: list[Findings] = [{} for _ in photos]
        by_disc_too = OTHER in wanted and self.glaucoma and self.glaucoma.sees_other_disease
        asked = (wanted | {"glaucoma": heads["glaucoma"]}) if by_disc_too else wanted
        for task, model in (("dr", self.dr), ("glaucoma", self.glaucoma)):
            if model is None or all(head.task != task for head in asked.values()):
                continue
            with watch(task):
                crops = _crops(model, photos, readings, verdicts)
                calibrations = [setups[i].calibrations for i in crops]
                answers = find(self.sessions[task], list(crops.values()), asked, calibrations)
            for i, findings in zip(crops, answers, strict=True):
                found[i] |= findings
                if isinstance(model, GlaucomaModel) and task in wanted:
                    results[i] = replace(results[i], disc_crop=crops[i])
        if by_disc_too:
            shipped = heads[OTHER].calibration
            found = [
                with_abnormal_disc(own, reading, shipped, setup.calibrations.get(OTHER, shipped))
                for own, reading, setup in zip(found, readings, setups, strict=True)
            ]
        judged_for = [Condition(name) for name in wanted]
        results = [admit(r, verdicts[i], found[i], judged_for) for i, r in enumerate(results)]
        examined = (
            Examined(result, p.retina, p.fingerprint)
            for result, p in zip(results, photos, strict=True)
        )
        return [next(examined) if isinstance(p, _Prepared) else Examined(p) for p in loaded]

    def _judge(self, photo: _Prepared, reading: Reading) -> Verdict:
        field, diameter = photo.retina.field, photo.retina.diameter
        verdict = judge(reading, photo.measured, field, diameter, self.gate.limits)
        verdict = check_macula_light(verdict, reading, photo.measured_crop, photo.measured_mask)
        return check_disc_exposure(verdict, reading, photo.measured_crop, self.gate.limits)

    def _prepare(self, source: Source) -> _Prepared | PhotoResult:
        checksum = None
        try:
            file = read(source)
            checksum = sha256(file.data)
            retina = load_retina(file, max(self.gate.input_size, self.dr.input_size))
        except UnreadablePhotoError as error:
            unreadable = PhotoResult(error.name, checksum, (Problem.UNREADABLE,), cause=error.cause)
            return replace(unreadable, unseen=not error.harmless)
        sizes = (self.gate.input_size, self.dr.input_size, MEASURED_SIZE)
        crops = {size: retina.crop(size) for size in set(sizes)}
        gate_crop, field_crop, measured_crop = (crops[size] for size in sizes)
        mask, picture = field_mask(retina.field, MEASURED_SIZE), retina.picture
        return _Prepared(
            PhotoResult(
                file.name, checksum, crop=field_crop, taken=picture.taken, of_child=picture.of_child
            ),
            file,
            retina,
            gate_crop,
            field_crop,
            measured_crop,
            mask,
            measure(measured_crop, mask),
            fingerprint(measured_crop, mask),
            signature_of(file.data) or _UNKNOWN,
        )


def _crops(
    model: GradingModel | GlaucomaModel,
    photos: Sequence[_Prepared],
    readings: Sequence[Reading],
    verdicts: Sequence[Verdict],
) -> dict[int, Pixels]:
    """What the network is to see, by position, of the photographs that are clear enough there."""
    if isinstance(model, GradingModel):
        return {i: photo.field_crop for i, photo in enumerate(photos) if verdicts[i].legible}
    return {
        i: crop_disc(p.file, p.retina, readings[i].disc_window(model.crop_radii), model.input_size)
        for i, p in enumerate(photos)
        if verdicts[i].disc_problem is None
    }
