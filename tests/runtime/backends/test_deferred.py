from dataclasses import replace

import pytest

from funduscope import Screener
from funduscope.backends import cpu_cache
from funduscope.errors import BackendError
from tests.support.pictures import retina, saved, with_spots

pytestmark = pytest.mark.afresh


def test_a_lazy_screener_opens_only_what_is_asked_and_answers_alike(screener, monkeypatch):
    opened, real = [], cpu_cache._open
    monkeypatch.setattr(
        cpu_cache, "_open", lambda graph, *rest: opened.append(graph.task) or real(graph, *rest)
    )
    ill = [saved(with_spots(retina(eye), 90)) for eye in ("left", "right")]
    with Screener(backend="cpu", lazy=True) as lazy:
        assert sorted(opened) == ["dr", "gate", "glaucoma"]
        found, expected = (replace(s.screen(*ill), timings_ms={}) for s in (lazy, screener))
        assert found.to_dict() == expected.to_dict()
        assert opened.count("second") == 1  # though both eyes asked at once
        assert lazy.precision is screener.precision


def test_a_closed_session_is_not_opened_after_all():
    with Screener(backend="cpu", lazy=True) as lazy:
        crop = lazy.examine(saved(retina()))[0].result.crop
    with pytest.raises(BackendError, match="closed"):
        lazy.sessions["second"].run([crop])
