"""A pytest plugin that loads each network once, and shows it each picture once.

Most tests screen the same few pictures, and the networks would take a quarter of the suite's time.
The first answer is always the real one. A test that is marked `afresh` gets nothing remembered.
"""

import copy
from functools import partial

import numpy as np
import pytest

from funduscope.backends import cpu_cache
from funduscope.system.storage import cache_dir, sha256


class Remembered:
    def __init__(self, open_session):
        self.open_session, self.cache = open_session, cache_dir()
        self.sessions, self.answers, self.wanted = {}, {}, True

    def open(self, graph, rebuild=False):
        if rebuild or not self.wanted or cache_dir() != self.cache:  # a test of the cache itself
            return self.open_session(graph, rebuild)
        network = graph.model.sha256
        if network not in self.sessions:
            self.sessions[network] = self.open_session(graph, rebuild)
        session = copy.copy(self.sessions[network])
        session.task, session.model = graph.task, graph.model
        session._run = partial(self.run, network, session)
        return session

    def run(self, network, session, batch):
        real = partial(type(session)._run, session)
        if not self.wanted or session._session is None:
            return real(batch)
        key = (network, sha256(batch.tobytes()))
        if key not in self.answers:
            self.answers[key] = real(batch)
        return {name: np.copy(output) for name, output in self.answers[key].items()}


@pytest.fixture(scope="session", autouse=True)
def remembered(private_cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu_cache, "open_on_cpu", (memory := Remembered(cpu_cache.open_on_cpu)).open)
        yield memory


@pytest.fixture(autouse=True)
def afresh_if_marked(request, remembered):
    remembered.wanted = not request.node.get_closest_marker("afresh")
    yield
    remembered.wanted = True
