"""Ctrl-C in the middle of a fit ends the study, and the half-trained model is never taken for a result."""

import itertools
import json
import signal

import pytest
from pandas.testing import assert_frame_equal

import ebrec_pyg as eb
from ebrec_pyg.models import Network

MODEL = eb.MFBPR(epochs=3, dim=8)


@pytest.fixture(autouse=True)
def ctrl_c_in_the_second_fit(monkeypatch):
    """In its last epoch, when there are weights worth keeping."""
    epochs = itertools.count(1)
    monkeypatch.setattr(
        Network, "start_epoch", lambda _: next(epochs) == 6 and signal.raise_signal(signal.SIGINT)
    )
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    yield
    signal.signal(signal.SIGINT, handler)


def test_compare(planted, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        eb.compare(MODEL, planted, seeds=2, runs=tmp_path, keep_models=True)
    resumed = eb.compare(MODEL, planted, seeds=2, runs=tmp_path, keep_models=True, resume=True)
    assert resumed.runs["resumed"].tolist() == [True] + [False] * 5
    assert_frame_equal(resumed.per_user, eb.compare(MODEL, planted, seeds=2).per_user)


def test_tune(planted, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        eb.tune(MODEL, planted, trials=3, study=tmp_path / "study.json")
    assert len(json.loads((tmp_path / "study.json").read_text())["trials"]) == 1
