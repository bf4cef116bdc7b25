"""The paper's studies run, on generated data."""

import importlib
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import ebrec_pyg as eb
from ebrec_pyg.data import write_split


@pytest.fixture
def paper(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "examples" / "paper")
    return importlib.import_module("run_all")


def test_all_studies_fit_each_model_once(paper, monkeypatch, tmp_path):
    data, out, fits, learn = tmp_path / "data", tmp_path / "out", Counter(), eb.EBRec.learn
    write_split(eb.random_split(eb.datasets.synthetic(60, 80, 60)), data)
    monkeypatch.setattr(eb.EBRec, "learn", lambda self, job: fits.update([repr(self)]) or learn(self, job))
    monkeypatch.setattr(paper.pseudo_items, "COUNTS", [0, 5, 10])
    monkeypatch.setattr(paper.generators, "GENERATORS", ["MFBPR", "LightGCL"])
    # Drawing would take most of the time.
    monkeypatch.setattr(eb.experiments.Comparison, "_figures", lambda self: {})
    monkeypatch.setattr(sys, "argv", f"- {data} {out} --seeds 1 --epochs 1 --baselines MFBPR".split())
    paper.main(*(module.study for module in paper.STUDIES))

    assert set(fits.values()) == {1}
    for module in paper.STUDIES:
        assert all((out / f"{module.__name__}.{suffix}").is_file() for suffix in ("md", "csv", "png"))
    assert "published" not in (out / "main_table.md").read_text()
    levels = pd.read_csv(out / "levels.csv", index_col=["model", "level"])["ndcg@40"]
    assert levels["EBRec", "both"] == pytest.approx(pd.read_csv(out / "ablations/results.csv")["ndcg@40"][0])
    assert levels["EBRec"].is_unique

    with pytest.raises(SystemExit):
        paper.main(paper.ablations.study)
    sys.argv.append("--resume")
    monkeypatch.setattr(importlib.import_module("lab").Lab, "is_youshu", True)
    paper.main(paper.ablations.study)
    assert set(fits.values()) == {1}
    assert pd.read_csv(out / "ablations.csv")["recall@20, published"].dropna().tolist() == [
        0.2858,
        0.2813,
        0.2831,
    ]


def test_overlap_on_known_tables(paper, tables):
    shares = paper.overlap.shares(eb.from_frames(**tables))
    assert shares.to_dict() == {"bop": 0.5, "cool": 0, "punk": 0.5, "ska": 0}
