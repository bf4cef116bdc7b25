import pandas as pd
import pytest
from click.testing import CliRunner

import ebrec_pyg as eb
from ebrec_pyg.cli import studies
from ebrec_pyg.data import write_split


@pytest.fixture
def parts(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_split(planted, "parts")
    return tmp_path / "parts"


def run(command, line):
    return CliRunner().invoke(
        command, line.split(), standalone_mode="--strict" in line, catch_exceptions=False
    )


def test_compare_matches_python_and_resumes(parts):
    line = "parts --models mfbpr:epochs=1,popularity --seeds 4,7 --k 5 --out out --no-plots"
    printed = run(studies.compare, line)
    expected = eb.compare(["mfbpr:epochs=1"], eb.read_split(parts), seeds=[4, 7], k=5).table["ndcg@5"]
    assert pd.read_csv("out/results.csv")["ndcg@5"].tolist() == pytest.approx(expected.tolist())
    assert f"{expected.iloc[0]:.4f} ±" in printed.stdout
    assert "No leak found" in printed.stderr
    assert "leak" not in printed.stdout
    with pytest.raises(eb.InputError, match="--resume"):
        run(studies.compare, line)
    assert "6 of 6 runs were resumed" in run(studies.compare, f"{line} --resume").stdout
    with pytest.raises(eb.InputError, match="Not writing to parts"):
        run(studies.compare, "parts --out parts")


def test_audit(parts):
    printed = run(studies.audit, "parts --strict")
    assert (printed.exit_code, printed.stdout) == (0, f"{eb.audit(parts)}\n")

    tables = {name: pd.read_csv(parts / f"{name}.csv") for name in ("test", "bundle_item")}
    tables["test"].merge(tables["bundle_item"])[["user", "item"]].to_csv(parts / "user_item.csv", index=False)
    assert run(studies.audit, "parts --strict").exit_code == 1
