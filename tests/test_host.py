"""The library as a guest in someone's process: it changes nothing there, and serves from many threads."""

import copy
import logging
import random
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal, assert_series_equal

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames
from ebrec_pyg.data.fingerprint import fingerprint
from ebrec_pyg.models.scorers import Compares, Explains, ServesNewcomers
from tests.kinds import KINDS, quick

THREADS = 4


@pytest.fixture(scope="module")
def split():
    return eb.random_split(eb.datasets.synthetic(users=70, items=60, bundles=40, tastes=4))


@pytest.fixture(scope="module", params=KINDS)
def model(request, split):
    return quick(request.param).fit(split.train, progress=False)


def questions(model, split):
    """Every call that this model answers, as functions of a model."""
    calls = [lambda one: one.recommend(), lambda one: one.recommend([3, "7"], deny=[1], exclude_seen=False)]
    calls.append(lambda one: eb.evaluate(one, split.test, per_user=True))
    history = to_frames(split.train)["user_bundle"][:20]
    further = {
        ServesNewcomers: lambda one: one.recommend_for(history),
        Explains: lambda one: one.explain(3, 5),
        Compares: lambda one: one.similar(5),
    }
    return calls + [call for ability, call in further.items() if isinstance(model.ranker.score, ability)]


def process_state():
    loggers = [logging.root, *map(logging.getLogger, ["optuna", "torch", "matplotlib"])]
    return {
        "random": (random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist()),
        "threads": (torch.get_num_threads(), torch.get_num_interop_threads()),
        "modes": (torch.get_default_dtype(), torch.is_grad_enabled(), torch.is_autocast_enabled("cpu")),
        "arithmetic": (np.geterr(), torch.get_float32_matmul_precision()),
        "warnings": list(warnings.filters),
        "logging": [(one.level, list(one.handlers), one.propagate) for one in loggers],
    }


@contextmanager
def nothing_changes(split):
    def data():
        graphs = (split.train, split.train_valid)
        keys = [[list(store.keys()) for store in graph.stores] for graph in graphs]
        return keys, fingerprint(*graphs, split.valid, split.test)

    before = data(), process_state()
    yield
    assert (data(), process_state()) == before


@contextmanager
def float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


MODES = {
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "autocast": partial(torch.autocast, "cpu"),
    "float64": float64,
}


def test_a_model_leaves_the_process_and_the_data_alone(model, split, tmp_path):
    model.save(tmp_path)  # Other packages add warning filters when they are first imported.
    with nothing_changes(split):
        model.with_settings().fit(split.train, split.valid).save(tmp_path)
        loaded = eb.load(tmp_path)
        for ask in questions(loaded, split):
            ask(loaded)


def test_the_callers_frames_stay_as_they_are(tables):
    tables = {name: frame.rename(columns=str.upper).assign(note=1) for name, frame in tables.items()}
    before = copy.deepcopy(tables)
    model = eb.PathRanker().fit(eb.from_frames(**tables))
    model.recommend_for(tables["user_bundle"], tables["user_item"])
    for name, frame in tables.items():
        assert_frame_equal(frame, before[name])


def studies(split):
    found = eb.tune(quick(eb.MFBPR), split, trials=3, random_trials=1)
    result = eb.compare([quick(eb.MFBPR), "rp3beta"], split, seeds=1)
    return found.trials["ndcg@20"].tolist(), result.runs["ndcg@20"].tolist(), repr(eb.audit(split.train))


@pytest.fixture(scope="module")
def findings(split):
    return studies(split)


@pytest.mark.parametrize("level", [logging.NOTSET, logging.DEBUG])
def test_studies_leave_the_process_and_the_data_alone(findings, split, caplog, level):
    with caplog.at_level(level, "optuna"), nothing_changes(split):
        assert studies(split) == findings


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode", "autocast"])
def test_studies_in_the_callers_mode(findings, split, mode):
    with MODES[mode](), nothing_changes(split):
        assert studies(split) == findings


@pytest.mark.parametrize("mode", MODES)
def test_fitting_in_the_callers_mode(model, split, mode):
    with MODES[mode]():
        if mode == "float64" and len(model.history):
            with pytest.raises(eb.InputError, match="train in float32"):
                model.with_settings().fit(split.train)
            return
        again = model.with_settings().fit(copy.deepcopy(split.train))
    assert_frame_equal(again.recommend(), model.recommend())


@pytest.mark.parametrize("mode", MODES)
def test_serving_in_the_callers_mode_and_after_it(model, split, mode, tmp_path):
    model.save(tmp_path)
    calls = questions(model, split)
    with MODES[mode]():
        loaded = eb.load(tmp_path)
        answers = [ask(loaded) for ask in calls]
    for ask, answer in zip(calls, answers, strict=True):
        assert_frame_equal(answer, ask(model), atol=1e-5)
        assert_frame_equal(ask(loaded), ask(model), atol=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_every_call_works_on_a_gpu_too(model, split, tmp_path):
    model.save(tmp_path)
    loaded, state = eb.load(tmp_path, "cuda"), torch.cuda.get_rng_state()
    for ask in questions(model, split):
        assert list(ask(loaded).columns) == list(ask(model).columns)
    assert_series_equal(loaded.recommend()["score"], model.recommend()["score"], atol=1e-2)
    model.with_settings().fit(split.train, device="cuda")
    assert torch.equal(torch.cuda.get_rng_state(), state)


def at_once(calls):
    """Each call in a thread of its own. They start together, and are switched as often as Python can."""
    start, interval = Barrier(len(calls)), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        # pandas swaps the warning filters inside its own calls, and threads can leave one of its behind.
        with warnings.catch_warnings(), ThreadPoolExecutor(len(calls)) as pool:
            return list(pool.map(lambda call: (start.wait(), call())[1], calls))
    finally:
        sys.setswitchinterval(interval)


def test_the_very_first_calls_may_come_from_several_threads(model, split):
    calls, fresh = questions(model, split), model.with_settings().fit(split.train)
    expected = [ask(model) for ask in calls]
    with nothing_changes(split):
        answers = at_once([partial(ask, fresh) for ask in calls * 2])
    for answer, right in zip(answers, expected * 2, strict=True):
        assert_frame_equal(answer, right)


@pytest.mark.parametrize("spell", [int, str])
def test_threads_share_a_walk_with_many_users(spell, tmp_path):
    """Large enough for the sparse ranking, and for tables of ids that take a while to build."""
    users, draw = np.arange(60_000), np.random.default_rng(0)
    pairs = pd.DataFrame({"user": users.repeat(2), "item": draw.integers(900, size=2 * len(users))})
    model = eb.RP3beta().fit(eb.from_frames(user_item=pairs))
    model.save(tmp_path)
    asked, loaded = [spell(user) for user in users[-2000:]], eb.load(tmp_path)
    for answer in at_once([partial(loaded.recommend, asked)] * THREADS):
        assert_frame_equal(answer, model.recommend(asked))
