"""Failed writes, in real processes, and what the data layer must leave as it was."""

import copy
import os
import pickle
import random
import signal
import stat
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames, write_split, write_table
from ebrec_pyg.data.checking import checked_graph
from ebrec_pyg.data.split import set_aside

# One import serves every case: each write runs in a fork, which meets the file size limit halfway.
WRITERS = """
import os, resource, signal, sys
import pandas as pd
import ebrec_pyg as eb

rows = pd.DataFrame({"user": [number % 100 for number in range(20_000)], "bundle": range(20_000)})
graph = eb.from_frames(rows)
split = eb.Split(graph, rows[:1], rows[1:2], graph)
for fate, action in {"full": signal.SIG_IGN, "killed": signal.SIG_DFL}.items():
    for name in sys.argv[1:]:
        if not os.fork():
            signal.signal(signal.SIGXFSZ, action)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
            try:
                write, what = (eb.data.write_split, split) if name == "split" else (eb.data.write_table, rows)
                write(what, f"{fate}/{name}")
            except OSError:
                os._exit(3)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""
NAMES = ["t.csv", "t.csv.gz", "t.parquet"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")
def test_a_full_disk_or_a_kill_leaves_the_earlier_files_whole_and_blocks_nothing(tmp_path, tables):
    earlier = tables["user_bundle"]
    for fate in ("full", "killed"):
        for name in NAMES:
            write_table(earlier, tmp_path / fate / name)
    command = [sys.executable, "-c", WRITERS, *NAMES, "split"]
    alone = os.environ | {"OMP_NUM_THREADS": "1"}
    codes = subprocess.run(
        command, cwd=tmp_path, env=alone, capture_output=True, text=True, check=True
    ).stdout
    assert list(map(int, codes.split())) == [3] * 4 + [-signal.SIGXFSZ] * 4
    assert sorted(path.name for path in (tmp_path / "full").iterdir()) == NAMES
    for fate in ("full", "killed"):
        assert not (tmp_path / fate / "split").exists()
        for name in NAMES:
            assert eb.read_table(tmp_path / fate / name).to_dict("list") == earlier.to_dict("list")
            (tmp_path / fate / name).unlink()

    assert any((tmp_path / "killed").iterdir())  # The draft of the last writer. Each removed the one before.
    with pytest.raises(eb.InputError, match="no table file"):
        eb.read_table(tmp_path / "killed")
    split = eb.random_split(eb.from_frames(**tables))
    write_split(split, tmp_path / "killed")
    assert eb.read_split(tmp_path / "killed").test.to_dict("list") == split.test.to_dict("list")


def test_the_draft_of_a_log_is_not_read(tmp_path):
    (tmp_path / ".ebrec-1").mkdir()
    (tmp_path / ".ebrec-1/log_standard_1.csv").write_text("user_id,video_id,time_ms,is_click\n1,1,1,1\n")
    with pytest.raises(eb.InputError, match="holds no table"):
        eb.read_graph(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_private_file_stays_private_when_it_is_replaced(tmp_path, tables):
    (tmp_path / "t.csv").touch(mode=0o600)
    write_table(tables["user_bundle"], tmp_path / "t.csv")
    assert stat.S_IMODE((tmp_path / "t.csv").stat().st_mode) == 0o600


def test_a_pickle_among_the_tables_is_not_run(folder):
    class Trace:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    for name in ("impressions.parquet", "impressions.csv"):
        (folder / name).write_bytes(pickle.dumps(Trace()))
        with pytest.raises(eb.InputError, match=name):
            eb.read_graph(folder)
        (folder / name).unlink()
    assert not (folder / "ran").exists()


def test_frames_graph_and_random_state_stay_as_they_were(tmp_path):
    def random_state():
        return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))

    tables = to_frames(eb.datasets.synthetic(users=50, items=80, bundles=40))
    tables["impressions"] = tables["user_bundle"].assign(clicked=1)
    tables = {name: frame.assign(Time=np.arange(len(frame), 0.0, -1)) for name, frame in tables.items()}
    tables_before, state = copy.deepcopy(tables), random_state()
    graph = eb.from_frames(**tables)
    graph_before = copy.deepcopy(graph)
    for number, split in enumerate((eb.random_split, eb.leave_last_out, eb.time_split)):
        write_split(split(graph), tmp_path / str(number))
        eb.read_split(tmp_path / str(number))
    set_aside(checked_graph(graph), "bundle", 0.2, seed=0)
    assert random_state() == state
    assert repr(graph) == repr(graph_before)
    for edge_type in graph.edge_types:
        torch.testing.assert_close(graph[edge_type].to_dict(), graph_before[edge_type].to_dict())
    for name, frame in tables.items():
        pd.testing.assert_frame_equal(frame, tables_before[name])
        assert not frame.attrs
