"""The examples, the code in the docs and the benchmark all run."""

import ast
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

import ebrec_pyg as eb
from benchmarks import walks
from ebrec_pyg.cli import main
from ebrec_pyg.data import write_split

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'```(python|sh)(?: title="(.+?)")?\n(.*?)```', re.DOTALL)

# The commands of these pages are run. Those of the others are only parsed.
PAGES_WITH_DATA = {"README.md", "cli.md", "compare.md", "extending.md", "serving.md", "training.md"}
READERS_FILES = {
    "in_stock.csv": "bundle\nbop\nska\n",
    "log.csv": "user,item,clicked,time\n"
    + "".join(f"{user},{user + day},{day % 2},{day}\n" for user in range(8) for day in range(8)),
    "orders.csv": "user,bundle\nzed,bop\n",
    "spring.csv": "bundle,item\nswing,sax\nswing,banjo\n",
    "visits.csv": "user,item\nzed,sax\n",
}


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


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The working folder of a reader, with the files that the docs speak of."""
    for name in ("tables", "examples/tables"):
        shutil.copytree(ROOT / "examples/tables", tmp_path / name)
    for name, text in READERS_FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def commands(block):
    """The words of each line that calls `ebrec`, or a script in the working folder."""
    lines = re.split(r"\n|&&", block.replace("\\\n", ""))
    return [
        shlex.split(line, comments=True) for line in lines if re.match(r" *(ebrec|python \w+\.py) ", line)
    ]


def run(words, monkeypatch):
    if words[0] == "ebrec":
        main(words[1:], standalone_mode=False)
        return
    monkeypatch.setattr(sys, "argv", words[1:])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(words[1], run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.usefixtures("workspace")
@pytest.mark.filterwarnings("ignore:deny names unknown")  # An id that stands for the reader's own.
def test_code_in_the_docs(page, monkeypatch):
    names = {"__name__": "docs"}
    for language, title, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            Path(title).write_text(block)
        elif language == "python":
            exec(block, names)
        else:
            shutil.rmtree("split", ignore_errors=True)  # Each block of commands makes its own.
            for words in commands(block):
                if page.name in PAGES_WITH_DATA and "Youshu" not in words:
                    run(words, monkeypatch)
                elif words[0] == "ebrec":
                    command = main if words[1].startswith("-") else main.commands[words[1]]
                    command.make_parser(click.Context(command)).parse_args(words[1:])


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
