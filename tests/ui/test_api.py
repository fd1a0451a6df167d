"""The HTTP front end, over a real socket."""

import http.client
import json
import ssl
from contextlib import ExitStack, contextmanager
from functools import partial

import httpx2
import pytest

from funduscope import Clinic, FunduscopeError, Query, Role
from funduscope.clinic.accounts import logins
from funduscope.clinic.settings.connections import Connections
from funduscope_ui.api import guard
from funduscope_ui.api.server import listening
from tests.support.hospital import photograph
from tests.support.pictures import retina, saved, with_spots
from tests.support.programs import certificate, eventually, free_port
from tests.support.visits import readable_in

PAIR = [(eye, (f"{eye}.jpg", saved(retina(eye)))) for eye in ("left", "right")]


@contextmanager
def serving(store, screener, **settings):
    connections = Connections().changed(http_port=free_port(), **settings)
    cert = connections.tls_cert
    url = f"http{'s' * bool(cert)}://127.0.0.1:{connections.http_port}"
    trust = ssl.create_default_context(cafile=cert)
    with (
        listening(partial(Clinic, store, screener), connections),
        httpx2.Client(base_url=url, timeout=120, trust_env=False, verify=trust) as client,
    ):
        yield client


@pytest.fixture
def anonymous(store, screener):
    with serving(store, screener) as client:
        yield client


@pytest.fixture
def api(anonymous, store):
    return with_token(anonymous, store)


def with_token(client, store):
    owner = Clinic.as_owner(store)
    owner.add_account("ada", "", Role.ADMIN, "correct horse")
    client.headers["Authorization"] = f"Bearer {owner.issue_token('ada')}"
    return client


def refusal(response):
    return response.status_code, response.json()["code"]


def test_screening_gives_the_result_json_and_stores_nothing(anonymous, store, screener):
    api = anonymous
    ill = ("left", ("ill.jpg", saved(with_spots(retina(), 90))))
    result = api.post("/v1/screen", files=[*PAIR, ill], data={"patient": "7"}).json()
    assert set(result) == set(screener.screen().to_dict())
    assert (result["patient"], result["reasons"][0]["eye"]) == ("7", "left")
    assert [photo["name"] for photo in result["eyes"]["left"]["photos"]] == ["left.jpg", "ill.jpg"]
    assert Clinic(store).audit_log() == []


def test_stored_visits_need_a_token_even_with_no_account(anonymous, add_visit):
    visit = add_visit()
    for path in ("", ".csv", f"/{visit.id}", f"/{visit.id}/pdf", "/../screen/../visits"):
        assert refusal(anonymous.get(f"/v1/visits{path}")) == (401, "unauthorized")
    assert anonymous.post("/v1/visits", files=PAIR, data={"patient": "2"}).status_code == 401


def test_a_visit_is_stored_once_and_fetched(api):
    form = {"patient": "=1", "name": "Ana Quill", "birth_date": "1961-04-23", "accession": "A7"}
    first, again = (api.post("/v1/visits", files=PAIR, data=form) for _ in range(2))
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    visit, place = first.json(), first.headers["location"]
    assert (visit["outcome"], visit["eyes"]["left"]["findings"]["dr"]["value"]) == (
        "no_referral",
        0,
    )
    assert api.get(place).json() == visit
    assert api.get(f"{place}/pdf").content.startswith(b"%PDF")
    assert "A7" in str(api.get(f"{place}/fhir").json()["entry"][0]["resource"]["identifier"])
    assert [v["visit"] for v in api.get("/v1/visits").json()["visits"]] == [visit["visit"]]
    assert api.get("/v1/visits", params={"outcome": "refer"}).json() == {"visits": [], "total": 0}
    assert "'=1" in api.get("/v1/visits.csv").text
    assert first.headers["cache-control"] == "no-store"

    for other in ({"patient": "2"}, form | {"accession": "A8"}):
        assert refusal(api.post("/v1/visits", files=PAIR, data=other)) == (409, "not_stored")
    tagged = [("left", ("a.dcm", photograph("left", "9")))]
    assert api.post("/v1/visits", files=tagged, data={"absent": "right"}).json()["patient"] == "9"


@pytest.mark.parametrize(
    ("method", "path", "sent", "expected"),
    [
        ("POST", "/v1/screen", {}, (422, "invalid_request")),
        ("POST", "/v1/screen", {"json": {"left": 1}}, (422, "invalid_request")),
        ("POST", "/v1/screen", {"data": {"left": "text"}}, (422, "invalid_request")),
        ("POST", "/v1/screen", {"files": [*PAIR, ("lfet", b"x")]}, (422, "invalid_request")),
        (
            "POST",
            "/v1/screen",
            {"files": PAIR, "data": {"absent": "left"}},
            (422, "invalid_request"),
        ),
        ("POST", "/v1/visits", {"files": PAIR}, (422, "invalid_request")),
        *(
            ("POST", "/v1/visits", {"files": PAIR, "data": data}, (422, "invalid_request"))
            for data in (
                {"patient": "1", "birth_date": "2999-01-01"},
                {"patient": "1", "absent": "left"},
            )
        ),
        (
            "POST",
            "/v1/visits",
            {"files": [("left", b"junk")], "data": {"patient": "1"}},
            (422, "unreadable_photograph"),
        ),
        ("GET", "/v1/visits?since=soon", {}, (422, "invalid_request")),
        ("GET", "/v1/visits/nothing/pdf", {}, (404, "not_found")),
        ("GET", "/docs", {}, (404, "not_found")),
        ("DELETE", "/v1/visits", {}, (405, "method_not_allowed")),
        ("GET", "/v1/visits", {"headers": {"Origin": "null"}}, (403, "from_a_browser")),
        ("GET", "/v1/visits", {"headers": {"Host": "page.example"}}, (403, "from_a_browser")),
        (
            "GET",
            "/v1/visits",
            {"headers": {"Sec-Fetch-Site": "same-site"}},
            (403, "from_a_browser"),
        ),
    ],
)
def test_an_error_is_json_with_a_code(api, store, method, path, sent, expected):
    assert refusal(api.request(method, path, **sent)) == expected
    assert Clinic.as_owner(store).visits_under_way() == []


def test_every_route_is_described(api):
    described = api.get("/openapi.json").json()
    files = (f"/v1/visits/{{visit}}{end}" for end in ("", "/pdf", "/letter", "/fhir"))
    assert set(described["paths"]) == {"/v1/screen", "/v1/visits", "/v1/visits.csv", *files}
    assert (
        "multipart/form-data" in described["paths"]["/v1/screen"]["post"]["requestBody"]["content"]
    )


def test_a_token_carries_its_accounts_rights_until_it_ends(anonymous, store, command, monkeypatch):
    api = anonymous
    monkeypatch.setattr(logins, "_hasher", logins.PasswordHasher(1, 8, 1))  # for speed
    owner, where = Clinic.as_owner(store), ("--data-dir", store.folder)
    for role in (Role.ADMIN, Role.OPERATOR):
        owner.add_account(role, "", role, "correct horse")
    assert refusal(api.get("/v1/visits")) == (401, "unauthorized")
    tokens = [command("funduscope", "accounts", "token", "operator", *where).out for _ in range(2)]
    first, second = ({"Authorization": f"Bearer {token.strip()}"} for token in tokens)
    assert api.post("/v1/visits", files=PAIR, data={"patient": "1"}, headers=first).is_success
    assert owner.audit_log(1)[0][1:3] == ("operator", "screened")
    assert refusal(api.get("/v1/visits.csv", headers=first)) == (403, "forbidden")
    assert tokens[0].strip().encode() not in readable_in(store)

    listed = command("funduscope", "accounts", "tokens", *where).out.split()[0]
    command("funduscope", "accounts", "revoke", listed, *where)
    assert [api.get("/v1/visits", headers=h).status_code for h in (first, second)] == [401, 200]
    owner.change_account("operator", active=False)
    assert api.get("/v1/visits", headers=second).status_code == 401


def test_tls_and_what_a_network_needs(store, screener, tmp_path):
    cert, key = certificate(tmp_path)
    with (
        pytest.raises(FunduscopeError, match="needs an account"),
        serving(store, screener, address="192.0.2.1", tls_cert=cert, tls_key=key),
    ):
        pass
    with serving(store, screener, tls_cert=cert, tls_key=key) as api:
        assert with_token(api, store).get("/v1/visits").json()["total"] == 0


def begun(api, length):
    """A request whose body never comes."""
    connection = http.client.HTTPConnection("127.0.0.1", api.base_url.port, timeout=20)
    headers = {"Content-Length": length, "Content-Type": "multipart/form-data; boundary=b"}
    headers["Authorization"] = api.headers["Authorization"]
    connection.request("POST", "/v1/screen", headers=headers)
    return connection


def test_too_much_is_refused_before_it_is_sent(api, store, monkeypatch):
    answer = begun(api, 10**10).getresponse()
    assert (answer.status, json.load(answer)["code"]) == (413, "too_large")
    with ExitStack() as stalled:
        for _ in range(guard.MOST_AT_ONCE):
            stalled.callback(begun(api, 10).close)
        eventually(lambda: api.get("/v1/visits").status_code == 503)
    eventually(lambda: api.get("/v1/visits").is_success)

    monkeypatch.setattr(guard, "MAX_BYTES", 1000)
    whole = api.build_request("POST", "/v1/visits", files=[("left", bytes(2000))])
    kind = {"Content-Type": whole.headers["content-type"]}
    chunked = api.post("/v1/visits", content=iter([whole.read()]), headers=kind)
    assert (refusal(chunked), Clinic.as_owner(store).search(Query()).total) == (
        (413, "too_large"),
        0,
    )


def test_vision_refers_and_a_new_measurement_is_a_new_visit(api):
    form = {"patient": "1", "language": "es", "acuity_left": "6/9"}
    cleared, repeated = (api.post("/v1/visits", files=PAIR, data=form) for _ in range(2))
    assert (cleared.json()["referral"], repeated.status_code) == (None, 200)
    form |= {"symptoms": "sudden_loss", "language": "fr"}
    visit = api.post("/v1/visits", files=PAIR, data=form).json()
    assert (cleared.json()["language"], visit["language"]) == ("es", "fr")
    assert (visit["referral"], visit["deadline"]) == ("referred", visit["time"][:10])
    assert api.get(f"/v1/visits/{visit['visit']}/letter").content.startswith(b"%PDF")
    result = api.post("/v1/screen", files=PAIR, data={"pressure_right": "30"}).json()
    assert result["reasons"] == [{"code": "pressure", "eye": "right"}]
    assert api.post("/v1/screen", files=PAIR, data={"acuity_left": "0.3"}).status_code == 422
