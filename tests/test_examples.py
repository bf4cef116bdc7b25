"""The examples, the code in the docs and the benchmark all run."""

import ast
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import ebrec_pyg as eb
from benchmarks import walks
from ebrec_pyg.data import write_split

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(ROOT / "examples" / name)), capsys.readouterr().out

    return run


def test_own_tables(example):
    names, _ = example("own_tables.py")
    assert names["model"].recommend("ann", k=1)["bundle"].tolist() == ["late night"]


def test_own_loop(example):
    _, printed = example("own_loop.py")
    own, popularity = (ast.literal_eval(line[line.index("{") :]) for line in printed.splitlines())
    assert own["ndcg@20"] > 1.5 * popularity["ndcg@20"]


def test_youshu_example_on_generated_data(example, tmp_path):
    write_split(eb.random_split(eb.datasets.synthetic(100, 100, 100)), tmp_path)
    names, _ = example("youshu.py", tmp_path)
    assert names["results"]["EBRec"]["ndcg@20"] > names["results"]["Popularity"]["ndcg@20"]


def test_impressions_example_on_generated_data(example, tmp_path):
    log = eb.data.to_frames(eb.datasets.impression_log(60, 60))
    clicks = log["user_item"].assign(clicked=1)
    log["impressions"].merge(clicks, how="left").fillna(0).convert_dtypes().to_csv(tmp_path / "log.csv")
    arguments = "--trials", 2, "--lightgcn-trials", 1, "--studies", tmp_path / "studies"
    table = example("impressions.py", tmp_path / "log.csv", *arguments)[0]["table"]
    assert table.shape == (1 + 3 * 4, 6)
    split = eb.leave_last_out(eb.read_log(tmp_path / "log.csv"))
    found = eb.tune(eb.RP3beta(), split, graphs="dg", trials=2, random_trials=0)
    assert table.loc["RP3beta", "dg"].to_dict() == eb.evaluate(found.model, split.test)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_code_in_the_docs(page, folder, monkeypatch):
    """The blocks of a page run in order, beside a folder named `tables`."""
    monkeypatch.chdir(folder.parent)
    names = {"__name__": "docs"}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(block, names)
    assert "eb" in names


def test_the_benchmark_prints_a_row_for_each_contender(planted, tmp_path):
    write_split(planted, tmp_path)
    command = [sys.executable, "-m", "benchmarks", tmp_path, "--epochs", "2"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    rows = {
        cells[0]: cells[1:] for line in printed.splitlines()[4:] if (cells := line.strip("| ").split(" | "))
    }
    assert list(rows) == [
        "CrossCBR on LGConv",
        "CrossCBR.preset",
        "EBRec.preset",
        "EBRec()",
        "InductiveEBRec()",
        "Blend()",
    ]
    stock, ours = (float(rows[name][2]) for name in ("CrossCBR on LGConv", "CrossCBR.preset"))
    assert stock == pytest.approx(ours, abs=1e-3)  # The baseline really is the same model.


def test_the_walk_benchmark_prints_both_sides(capsys, tmp_path):
    walks.beside_similaripy(scale=0.02, repeats=1)
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()[-2:]] == [
        "similaripy",
        "RP3beta",
    ]
    for name, frame in eb.data.to_frames(eb.datasets.impression_log(60, 60)).items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    walks.search(tmp_path, trials=4)
    gaps = [float(line.split()[-2]) for line in capsys.readouterr().out.splitlines()[2:]]
    assert gaps == pytest.approx([0, 0])
