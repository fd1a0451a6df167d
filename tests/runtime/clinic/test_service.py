import inspect
from datetime import date

import pytest

from funduscope import (
    AccessError,
    Answer,
    Clinic,
    Condition,
    Eye,
    Grade,
    Patient,
    PhotoFile,
    Query,
    Role,
)
from funduscope.clinic import audit
from funduscope.clinic.accounts import logins
from funduscope.clinic.arrivals.inbox import Inbox
from funduscope.clinic.audit.search import AuditQuery
from funduscope.clinic.follow_up.referrals import Referrals, markable
from funduscope.clinic.outbox.queue import Misfiled, Target
from funduscope.clinic.outbox.use_cases import Outbox
from funduscope.clinic.patients import corrections, erasure, moving
from funduscope.clinic.review import signing
from funduscope.clinic.review.viewing import Viewing
from funduscope.clinic.settings import change_settings
from funduscope.clinic.visits import archive, exports
from funduscope.errors import FunduscopeError, RecordsError
from funduscope.records.order import Appointment, Order
from funduscope.records.referral import Stage
from funduscope.vision import Vision
from tests.support.pictures import retina, saved
from tests.support.visits import lock_after

PASSWORD = "correct horse"
ALL = set(Role)
SIGNERS, ADMIN = {Role.CLINICIAN, Role.ARBITER}, {Role.ADMIN}
SENIOR = SIGNERS | ADMIN


def unchanged(visit):
    return {eye: visit.answer(eye) for eye in Eye}


def photo_of(path):
    return {Eye.LEFT: [PhotoFile("left.jpg", saved(retina(size=300)) + bytes(path))]}


def new_token(clinic):
    clinic.issue_token("operator")
    return clinic.list_tokens()[-1].id


# For each use case: who may, the audit entry that it makes, and a call.
USE_CASES = {
    "start_visit": (ALL, "viewed", lambda c, v, out: c.start_visit("1")),
    "visit": (ALL, "viewed", lambda c, v, out: c.visit(v.id)),
    "files": (ALL, "viewed", lambda c, v, out: c.files(v.id)),
    "same_patient": (ALL, "viewed", lambda c, v, out: c.same_patient(v.id)),
    "patient": (ALL, "viewed", lambda c, v, out: c.patient("1")),
    "search": (ALL, "searched", lambda c, v, out: c.search(Query())),
    "visits": (ALL, "searched", lambda c, v, out: c.visits(Query())),
    "due_for_recall": (ALL, "searched", lambda c, v, out: c.due_for_recall(date.max)),
    "to_tell": (ALL, "searched", lambda c, v, out: c.to_tell()),
    "mark_told": (ALL, "told_patient", lambda c, v, out: c.mark_told(v)),
    "pdf": (ALL, "exported", lambda c, v, out: c.pdf(v.id)),
    "letter": (ALL, "exported", lambda c, v, out: c.letter(v.id)),
    "fhir": (ALL, "exported", lambda c, v, out: c.fhir(v.id)),
    "must_be_told": (ALL, None, lambda c, v, out: c.must_be_told(v.id)),
    "count_to_tell": (ALL, None, lambda c, v, out: c.count_to_tell()),
    "trends": (ALL, None, lambda c, v, out: c.trends(date.min)),
    "settings": (ALL, None, lambda c, v, out: c.settings()),
    "stay_active": (ALL, None, lambda c, v, out: c.stay_active()),
    "review_queue": (SIGNERS, "searched", lambda c, v, out: c.review_queue()),
    "sign": (SIGNERS, "signed", lambda c, v, out: c.sign(v, unchanged(v), "Yes")),
    "csv": (SENIOR, "exported", lambda c, v, out: c.csv(Query())),
    "training_set": (SENIOR, "exported", lambda c, v, out: c.training_set(Query(), out)),
    "correct_patient": (
        SENIOR,
        "changed",
        lambda c, v, out: c.correct_patient(v.patient, v.patient),
    ),
    "move_visit": (SENIOR, "changed", lambda c, v, out: c.move_visit(c.plan_move(v.id, out.name))),
    "erase_patient": (ADMIN, "erased", lambda c, v, out: c.erase_patient(v.patient)),
    "change_settings": (ADMIN, "changed", lambda c, v, out: c.change_settings(clinic_name="A")),
    "add_account": (
        ADMIN,
        "changed",
        lambda c, v, out: c.add_account("new", "", Role.ADMIN, PASSWORD),
    ),
    "change_account": (
        ADMIN,
        "changed",
        lambda c, v, out: c.change_account("operator", active=True),
    ),
    "back_up": (ADMIN, "backed_up", lambda c, v, out: c.back_up(out)),
    "plan_move": (SENIOR, "viewed", lambda c, v, out: c.plan_move(v.id, "1")),
    "resume_visit": (ALL, "viewed", lambda c, v, out: c.resume_visit(c.start_visit("2").id)),
    "change_own_password": (
        ALL,
        "changed",
        lambda c, v, out: c.change_own_password(PASSWORD, PASSWORD),
    ),
    "visits_under_way": (ALL, None, lambda c, v, out: c.visits_under_way()),
    "reviews_under_way": (ALL, None, lambda c, v, out: c.reviews_under_way()),
    "has_visit": (ALL, None, lambda c, v, out: c.has_visit(v.id)),
    "tellings": (ALL, None, lambda c, v, out: c.tellings(v.id)),
    "keep_review": (SIGNERS, None, lambda c, v, out: c.keep_review(v.id, None)),
    "kept_review": (SIGNERS, None, lambda c, v, out: c.kept_review(v.id)),
    "search_audit_log": (ADMIN, None, lambda c, v, out: c.search_audit_log(AuditQuery())),
    "accounts": (ADMIN, None, lambda c, v, out: c.accounts()),
    "audit_log": (ADMIN, None, lambda c, v, out: c.audit_log()),
    "verify": (ADMIN, None, lambda c, v, out: c.verify()),
    "screen": (ALL, None, lambda c, v, out: c.screen({})),
    "store_visit": (ALL, "screened", lambda c, v, out: c.store_visit(v.patient, photo_of(out))),
    "start_appointment": (
        ALL,
        "viewed",
        lambda c, v, out: c.start_appointment(
            Appointment(patient=v.patient, order=Order(accession=out.name))
        ),
    ),
    "backlog": (SENIOR, None, lambda c, v, out: c.backlog(out.parent)),
    "pdfs": (SENIOR, "exported", lambda c, v, out: c.pdfs(Query(), out)),
    "issue_token": (ADMIN, "changed", lambda c, v, out: c.issue_token("operator")),
    "list_tokens": (ADMIN, None, lambda c, v, out: c.list_tokens()),
    "revoke_token": (ADMIN, "changed", lambda c, v, out: c.revoke_token(new_token(c))),
    "connections": (ADMIN, None, lambda c, v, out: c.connections()),
    "change_connections": (ADMIN, "changed", lambda c, v, out: c.change_connections()),
    "still_to_see": (ALL, "viewed", lambda c, v, out: c.still_to_see([])),
    "entries": (ALL, None, lambda c, v, out: c.inbox.entries()),
    "discard": (ALL, None, lambda c, v, out: c.inbox.discard([])),
    "state": (ALL, None, lambda c, v, out: c.outbox.state()),
    "count_problems": (ALL, None, lambda c, v, out: c.outbox.count_problems()),
    "try_again": (ALL, "changed", lambda c, v, out: c.outbox.try_again()),
    "mark_refiled": (
        SENIOR,
        "changed",
        lambda c, v, out: c.outbox.mark_refiled(Misfiled(v.id, "1", "2", Target.PACS)),
    ),
    "forget_peer": (ADMIN, "changed", lambda c, v, out: c.outbox.forget_peer(Target.PACS)),
    "copies_elsewhere": (ADMIN, None, lambda c, v, out: c.outbox.copies_elsewhere("1")),
    "correct_visit": (
        SIGNERS,
        "changed",
        lambda c, v, out: c.correct_visit(v, Vision(pregnant=not v.screening.vision.pregnant)),
    ),
    "work_list": (ALL, "searched", lambda c, v, out: c.referrals.work_list()),
    "counts": (ALL, None, lambda c, v, out: c.referrals.counts()),
    "marks": (ALL, None, lambda c, v, out: c.referrals.marks("1")),
    "follow_up": (
        ALL,
        "changed",
        lambda c, v, out: c.referrals.follow_up(c.visit(v.id), Stage.MISSED),
    ),
    "mark_known": (
        SIGNERS,
        "changed",
        lambda c, v, out: c.referrals.mark_known(v, markable(v)),
    ),
    "training_set_zip": (SENIOR, "exported", lambda c, v, out: c.training_set_zip(Query())),
    "last_time": (ALL, "viewed", lambda c, v, out: c.viewing.last_time(v.id)),
    "landmarks": (ALL, "viewed", lambda c, v, out: c.viewing.landmarks(v.id, Eye.LEFT, 0)),
}


def test_the_table_has_every_use_case():
    access = {"as_owner", "log_in", "lock", "account", "is_open", "may", "name", "restore"}
    access |= {"log_out", "is_own", "idle_minutes", "passively", "last_change"}
    access |= {"with_token", "inbox", "outbox", "last_arrival"}
    access |= {"referrals", "viewing", "cameras", "languages", "validation"}
    access |= {"register", "grading", "programme", "upkeep"}
    parts = vars(Clinic) | vars(Inbox) | vars(Outbox) | vars(Referrals) | vars(Viewing)
    elsewhere = {
        "assign",
        "preview",
        "end_mark",
        "confirm_patient",
        "mark_removed",
    }  # they need more
    assert {name for name in parts if name[0] != "_"} == {*USE_CASES, *access, *elsewhere}


@pytest.mark.parametrize("name", USE_CASES)
def test_it_checks_the_right_and_audits(name, staff, store, screener, add_visit, tmp_path):
    allowed, action, call = USE_CASES[name]
    visit = add_visit()
    answers = unchanged(visit) | {Eye.LEFT: Answer(Grade.MODERATE, False)}
    visit = signing.sign(store, visit, answers, "Exudates", "Dr Okafor", "test")
    locked = Clinic(store, screener).log_in(min(allowed), PASSWORD)
    locked.lock()
    before = audit.entries(store)
    for clinic in (Clinic(store, screener), locked, *(staff[role] for role in ALL - allowed)):
        with pytest.raises(AccessError):
            call(clinic, visit, tmp_path / "out")
    assert audit.entries(store) == before
    for role in allowed:
        call(staff[role], archive.load(store, visit.id), tmp_path / role)
        assert audit.entries(store)[-1][1:3] == ((role, action) if action else before[-1][1:3])


def test_every_other_part_needs_a_login_and_the_right(staff, store):
    anybody = {
        "register": {
            "find",
            "person",
            "change",
            "contacts",
            "note_contact",
            "villages",
            "counts",
            "due",
            "reach",
        },
        "grading": {"waiting", "state"},
        "programme": {"sync", "links", "held_grades"},
        "upkeep": {"last_done", "key_could_be_lost", "backup_overdue", "revived_nearby"},
    }
    for name, open_to_all in anybody.items():
        for case, method in inspect.getmembers(
            type(getattr(Clinic(store), name)), inspect.isfunction
        ):
            if case[0] == "_" or case in ("change", "revived_nearby"):  # they need more
                continue
            needed = [*inspect.signature(method).parameters.values()][1:]
            arguments = [None for each in needed if each.default is each.empty]
            for clinic in (Clinic(store), *[staff[Role.OPERATOR]] * (case not in open_to_all)):
                with pytest.raises(AccessError):
                    method(getattr(clinic, name), *arguments)


def test_an_account_signs_with_its_own_name(staff, store, add_visit):
    visit = add_visit()
    signed = staff[Role.CLINICIAN].sign(visit, unchanged(visit), name="Someone else")
    assert signed.review.signed_by == "The clinician"
    with pytest.raises(AccessError):
        Clinic.as_owner(store).sign(signed, unchanged(visit), name="The clinician")


def test_a_forged_copy_of_a_visit_does_not_decide_the_outcome(store, add_visit):
    visit = add_visit(one_side=True)
    forged = visit.model_copy(
        update={"screening": visit.screening.model_copy(update={"one_side": False})}
    )
    assert Clinic(store).sign(forged, unchanged(visit), name="A").standing.outcome == "inconclusive"


def test_the_records_own_functions_refuse_an_operators_id(staff, store, add_visit):
    visit, actor = add_visit(), staff[Role.OPERATOR].account.id
    for call in (
        lambda: signing.sign(store, visit, unchanged(visit), "", "Dr Anyone", actor),
        lambda: erasure.erase(store, "1", actor),
        lambda: corrections.correct(store, "1", Patient(id="2"), actor),
        lambda: moving.move(store, visit.id, "2", actor),
        lambda: change_settings(store, actor, clinic_name="A"),
        lambda: logins.change_account(store, "operator", actor, role=Role.ADMIN),
        lambda: logins.add_account(store, "new", "", Role.ADMIN, PASSWORD, actor),
        lambda: exports.csv(store, Query(), actor),
    ):
        with pytest.raises(AccessError):
            call()
    assert archive.load(store, visit.id) == visit


def test_an_idle_login_locks_and_only_its_user_takes_the_draft_up(staff, store):
    clinic, photo = staff[Role.OPERATOR], PhotoFile("a.jpg", saved(retina()))
    draft = clinic.start_visit("7")
    with pytest.raises(FunduscopeError, match="from 1 to 480"):
        change_settings(store, "test", idle_minutes=0.01)
    lock_after(store, 1e-9)
    assert not clinic.is_open()
    change_settings(store, "test", idle_minutes=10)
    assert clinic.log_in("admin", PASSWORD) is not clinic
    for change in (lambda: draft.add(Eye.LEFT, photo), draft.save):
        with pytest.raises(AccessError, match="locked"):
            change()
    assert clinic.log_in("operator", PASSWORD) is clinic
    draft.add(Eye.LEFT, photo)
    assert draft.save().patient.id == "7"


def test_a_changed_account_locks(staff):
    staff[Role.ADMIN].change_account("clinician", role=Role.OPERATOR)
    assert [clinic.is_open() for clinic in staff.values()] == [True, False, True, True]


def test_a_saved_draft_refuses_changes(store, screener):
    draft = Clinic(store, screener).start_visit("7")
    draft.add(Eye.LEFT, PhotoFile("a.jpg", saved(retina())))
    visit = draft.save()
    for change in (
        lambda: draft.add(Eye.RIGHT, PhotoFile("b.jpg", saved(retina("right")))),
        lambda: draft.remove(Eye.LEFT, draft.photos[Eye.LEFT][0]),
        lambda: draft.mark(Eye.RIGHT, None),
        draft.swap,
    ):
        with pytest.raises(RecordsError, match="is saved"):
            change()
    assert draft.save() == visit


def test_drawing_a_page_again_is_not_another_search(store):
    clinic = Clinic(store)
    for text in ("a", "a", "b", "a"):
        clinic.search(Query(text))
    assert len(audit.entries(store)) == 2


def test_an_answer_that_leaves_a_condition_out_keeps_its_referral(store, add_visit):
    clinic, visit = Clinic(store), add_visit()
    oedema = Answer(Grade.NONE, False, {Condition.OEDEMA: True})
    visit = clinic.sign(visit, unchanged(visit) | {Eye.LEFT: oedema}, "Exudates", name="A")
    visit = clinic.sign(visit, dict.fromkeys(Eye, Answer(Grade.MILD, False)), "Dots", name="B")
    assert [reason.tag for reason in visit.standing.reasons] == ["oedema:left"]
