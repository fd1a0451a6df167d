import pytest

from tests.support.hospital import FhirRouter, Orthanc


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    with Orthanc(tmp_path_factory.mktemp("pacs")).running() as running:
        yield running


@pytest.fixture(scope="module")
def ehr(tmp_path_factory):
    with FhirRouter(tmp_path_factory.mktemp("ehr")).running() as running:
        yield running
