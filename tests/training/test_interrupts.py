import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

import ebrec_pyg as eb
from ebrec_pyg.cli import main
from ebrec_pyg.data import write_split
from ebrec_pyg.errors import NotFittedError
from ebrec_pyg.training import Interrupted

pytestmark = pytest.mark.usefixtures("usual_ctrl_c")
STEPS = eb.MFBPR.steps_per_epoch


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def interrupted(model, *arguments, **options):
    with pytest.raises(KeyboardInterrupt) as caught:
        model.fit(*arguments, **options)
    return caught.value


@pytest.mark.parametrize("validates", [True, False])
def test_the_model_is_that_of_the_whole_epochs(planted, at_step, validates):
    valid, model = planted.valid if validates else 0, eb.MFBPR()
    steps = at_step(3 * STEPS + 5, ctrl_c)
    assert interrupted(model, planted.train, valid).model is model
    assert len(steps) == 3 * STEPS + 5
    expected = eb.MFBPR(epochs=3).fit(planted.train, valid)
    assert_frame_equal(model.recommend(), expected.recommend(), check_exact=True)
    assert len(model.history) == 3


@pytest.mark.parametrize("step", [3 * STEPS + 1, 4 * STEPS + 1])
def test_a_cut_refit_gives_way_to_the_validated_model(planted, at_step, step):
    at_step(step, ctrl_c)
    model = interrupted(eb.MFBPR(epochs=3), planted.train).model
    validated = eb.MFBPR(epochs=3).fit(*eb.data.split.set_aside(planted.train, "bundle", 0.1, 0))
    everything = {"k": 120, "exclude_seen": False}
    assert_frame_equal(model.recommend(**everything), validated.recommend(**everything), check_exact=True)
    assert model.recommend(k=120).merge(eb.data.to_frames(planted.train)["user_bundle"]).empty


@pytest.mark.parametrize(
    ("model", "step"), [(eb.MFBPR(), 3), (eb.EBRec(), 2 * STEPS + 3)], ids=["first epoch", "generator"]
)
def test_with_no_epoch_to_keep_it_is_a_plain_interrupt(planted, at_step, model, step):
    at_step(step, ctrl_c)
    assert not isinstance(interrupted(model, planted.train), Interrupted)
    with pytest.raises(NotFittedError):
        model.recommend()


def test_a_second_ctrl_c_ends_at_once(planted, at_step):
    at_step(STEPS + 1, lambda: (ctrl_c(), ctrl_c()))
    assert not isinstance(interrupted(eb.MFBPR(), planted.train), Interrupted)


@pytest.mark.parametrize("share", [0.15, 0.4, 0.7, 0.95])
@pytest.mark.parametrize(
    "model",
    [
        eb.Blend(epochs=2),
        eb.Blend(parts=["inductiveebrec", eb.EBRec(generator=eb.MFBPR(epochs=1, batch_size=999))], epochs=2),
        eb.BGCN(epochs=2, dim=8),
        eb.InductiveEBRec(epochs=3),
    ],
    ids=["parts", "generator", "stages", "choices"],
)
def test_a_fit_of_several_trainings_takes_no_further_step_and_resumes(
    planted, at_step, tmp_path, model, share
):
    steps = at_step()
    straight, last = model.with_settings().fit(planted.train), max(9, round(share * len(steps)))
    steps = at_step(last, ctrl_c)
    interrupted(model.with_settings(), planted.train, checkpoint=tmp_path / "state").model.save(
        tmp_path / "m"
    )
    assert len(steps) == last
    kept = eb.load(tmp_path / "m")
    lists = kept.recommend(k=5)
    assert len(lists) == 5 * 200
    assert np.isfinite(lists["score"]).all()
    assert lists["score"].nunique() > 200
    if not isinstance(model, eb.BGCN):
        why = kept.explain(lists["user"][0], lists["bundle"][0])
        assert why["contribution"].sum() == pytest.approx(lists["score"][0], abs=1e-3)
    resumed = model.with_settings().fit(planted.train, checkpoint=tmp_path / "state")
    assert_frame_equal(resumed.recommend(), straight.recommend(), check_exact=True)


def test_a_search_stops_and_does_not_record_the_cut_trial(planted, at_step, tmp_path):
    call = {"trials": 2, "refit": False, "study": tmp_path / "study.json"}
    at_step(3 * STEPS + 1, ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        eb.tune(eb.MFBPR(epochs=2), planted, **call)
    resumed = eb.tune(eb.MFBPR(epochs=2), planted, **call)
    straight = eb.tune(eb.MFBPR(epochs=2), planted, **call | {"study": None})
    assert resumed.trials["ndcg@20"].tolist() == straight.trials["ndcg@20"].tolist()


def test_the_hosts_own_handler_and_threads_are_left_alone(planted, at_step):
    with ThreadPoolExecutor() as pool:
        pool.submit(eb.MFBPR(epochs=2).fit, planted.train).result()
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(1))
    at_step(STEPS + 1, ctrl_c)
    eb.MFBPR(epochs=2).fit(planted.train)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert heard == [1]


def wait_for(folder, process):
    """Until the first epoch is in the checkpoint."""
    while not any(folder.glob("training-*")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("reader_ends", [False, True])
def test_the_command_saves_what_it_has_and_ends_with_130(planted, tmp_path, reader_ends):
    write_split(planted, tmp_path / "split")
    line = "fit split --model mfbpr --epochs 100000 --set patience=none --checkpoint state --out m"
    command = [sys.executable, "-m", "ebrec_pyg", *line.split()]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        wait_for(tmp_path / "state", process)
        process.send_signal(signal.SIGINT)
        if reader_ends:  # As `tee` does, which gets the same Ctrl-C.
            process.stderr.close()
        else:
            said = process.communicate()[1]
            assert process.returncode == 130
            assert "Another Ctrl-C gives it up" in said
            assert "Interrupted. Saved MFBPR to m, with the best epoch so far." in said
    model, split = eb.load(tmp_path / "m"), eb.read_split(tmp_path / "split")
    assert eb.evaluate(model, split.valid)["ndcg@20"] == pytest.approx(model.history["ndcg@20"].max())


def test_the_command_leaves_an_earlier_model_if_it_has_no_epoch(folder, at_step, tmp_path):
    eb.Popularity().fit(eb.read_graph(folder)).save(tmp_path / "m")
    at_step(1, ctrl_c)
    assert CliRunner().invoke(main, ["fit", str(folder), "--out", str(tmp_path / "m")]).exit_code == 130
    assert isinstance(eb.load(tmp_path / "m"), eb.Popularity)


def test_a_ctrl_c_lets_the_command_finish_saving(folder, tmp_path, monkeypatch):
    write = eb.models.storage.write
    monkeypatch.setattr(eb.models.storage, "write", lambda *arguments: (ctrl_c(), write(*arguments)))
    CliRunner().invoke(main, ["fit", str(folder), "--model", "popularity", "--out", str(tmp_path / "m")])
    assert isinstance(eb.load(tmp_path / "m"), eb.Popularity)
