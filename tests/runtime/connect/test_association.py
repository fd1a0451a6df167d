import time

import pytest
from pynetdicom import AE
from pynetdicom.acse import ACSE
from pynetdicom.sop_class import Verification

from funduscope import FunduscopeError
from funduscope.connect import association
from funduscope.connect.trials import try_connection


def test_a_rejection_is_heard_though_the_peer_has_hung_up(monkeypatch):
    def look_late(acse, send=ACSE.send_request):
        send(acse)
        while acse.dul.peek_next_pdu() is None or acse.socket._is_connected:
            time.sleep(0.01)

    monkeypatch.setattr(ACSE, "send_request", look_late)
    pacs = AE("PACS")
    pacs.require_called_aet = True
    pacs.add_supported_context(Verification)
    server = pacs.start_server(("127.0.0.1", 0), block=False)
    address = f"NOBODY@127.0.0.1:{server.server_address[1]}"
    contexts = [(Verification, ["1.2.840.10008.1.2"])]
    try:
        with (
            pytest.raises(association.RefusedError, match="rejected us: Called AE title"),
            association.associated(address, association.Connections(), contexts),
        ):
            pass
    finally:
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("pacs", "PACS@127.0.0..1:104"),
        ("fhir_server", "http://127.0.0..1/fhir"),
        ("fhir_server", "http://127.0.0.256/fhir"),
    ],
)
def test_a_mistyped_host_is_named(name, address):
    with pytest.raises(FunduscopeError, match=r"127\.0\.0"):
        try_connection(name, association.Connections().changed(**{name: address}))
