"""Two real processes, which talk over the loopback interface."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from safetensors import safe_open

import ebrec_pyg as eb
from ebrec_pyg.cli import main
from ebrec_pyg.data import write_split
from ebrec_pyg.data.schema import USER_BUNDLE
from tests.training import member
from tests.training.test_interrupts import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")


@contextmanager
def started(command, folder):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *command], cwd=folder, env=environment, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def output_of(process):
    printed, said = process.communicate(timeout=300)
    assert process.returncode == 0, said
    return printed, said


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    with (
        started([member.__file__, folder, "0"], folder) as first,
        started([member.__file__, folder, "1"], folder) as second,
    ):
        return [json.loads(output_of(process)[0]) for process in (first, second)]


@pytest.mark.parametrize("name", member.MODELS)
def test_both_processes_get_the_model_that_one_would(found, name):
    split = member.data()
    alone = member.summary(member.MODELS[name].with_settings().fit(split.train), split)
    assert found[0][name] == found[1][name]
    if name == "sampled":  # Each process draws its own negatives.
        assert found[0][name]["test"] == pytest.approx(alone["test"], rel=0.1)
    else:
        for part, values in alone.items():
            assert found[0][name][part] == pytest.approx(values, rel=0.01, abs=0.002)


def test_the_rows_are_divided_and_one_ctrl_c_stops_both(found):
    pairs = member.data().train[USER_BUNDLE].edge_index.size(1)
    assert [one["epochs"] for one in found] == [2, 2]
    assert found[0]["rows"] + found[1]["rows"] == 2 * pairs
    assert 0.7 * pairs < found[0]["rows"] < 1.3 * pairs


def test_only_the_first_gets_the_lists(found):
    assert [one["lists"] for one in found] == [[5, True], [0, False]]


def test_processes_that_disagree_are_refused(found):
    for case in ("seeds", "resumed seeds"):
        assert all("different data, settings, seeds" in one[case] for one in found)
    assert all("must share it" in one["folders"] for one in found)


def torchrun(line, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    return started(f"{launch} -m ebrec_pyg {line}".split(), folder)


def test_a_killed_worker_ends_the_job_and_the_checkpoint_resumes(planted, tmp_path):
    write_split(planted, tmp_path / "split")
    line = "fit split --model mfbpr --set patience=none --checkpoint state --out m --quiet --epochs"
    with torchrun(f"{line} 100000", tmp_path) as job:
        wait_for(tmp_path / "state", job)
        psutil.Process(job.pid).children()[-1].kill()
        job.communicate(timeout=300)
    assert job.returncode != 0
    assert not (tmp_path / "m").exists()

    (file,) = (tmp_path / "state").glob("training-*")
    with safe_open(file, "pt") as saved:
        done = json.loads(saved.metadata()["ebrec_pyg"])["history"]
    with torchrun(f"{line} {len(done) + 3}", tmp_path) as job:
        assert output_of(job)[1].count("Saved MFBPR") == 1
    split, history = eb.read_split(tmp_path / "split"), eb.load(tmp_path / "m").history
    assert history["seconds"].tolist()[:-3] == [row["seconds"] for row in done]
    alone = eb.MFBPR(epochs=len(history), patience=None).fit(split.train, split.valid).history
    assert history["loss"].tolist() == pytest.approx(alone["loss"].tolist(), rel=1e-3)


def test_recommend_prints_what_one_process_does(tmp_path):
    users = pd.RangeIndex(9000)
    eb.Popularity().fit(eb.from_frames(pd.DataFrame({"user": users, "bundle": users % 7}))).save(
        tmp_path / "m"
    )
    with torchrun("recommend m --k 2", tmp_path) as job:
        printed = output_of(job)[0]
    assert printed == CliRunner().invoke(main, ["recommend", str(tmp_path / "m"), "--k", "2"]).stdout


def test_other_commands_refuse_to_run_twice():
    result = CliRunner().invoke(main, ["demo"], env={"TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": "2"})
    assert "only fit and recommend" in result.stderr
