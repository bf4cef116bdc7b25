import io

import pandas as pd
import pytest
from click.testing import CliRunner

import ebrec_pyg as eb
from ebrec_pyg.cli import main


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)

    def run(command, status=0):
        result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return pd.read_csv(io.StringIO(result.stdout)) if result.stdout else result.stderr

    run("fit tables --out model")
    return run


def test_new_users_and_bundles_from_files(run, tmp_path):
    (tmp_path / "visitors.csv").write_text("user;item\nzed;horn\nzed;sax\n")
    (tmp_path / "spring.csv").write_text("bundle,item\nswing,sax\nswing,horn\nswing,banjo\nmetal,drum\n")
    asked = "--user-item visitors.csv --allow swing --allow metal"
    lists = run(f"recommend model {asked} --new-bundles spring.csv")
    assert lists[["user", "bundle"]].to_numpy().tolist() == [["zed", "swing"], ["zed", "metal"]]
    assert "2 more bundles" in run("add-bundles model spring.csv --out model")
    assert run(f"recommend model {asked}").equals(lists)
    assert "already has the bundles" in run("add-bundles model spring.csv --out model", status=1)


def test_a_column_can_be_mapped_for_one_history(run, tmp_path):
    (tmp_path / "plain.csv").write_text("user,item\nzed,horn\n")
    (tmp_path / "songs.csv").write_text("user,song\nzed,horn\n")
    mapped = run("recommend model --user-item songs.csv --column user_item:song=item")
    assert mapped.equals(run("recommend model --user-item plain.csv"))


def test_a_bad_history_names_its_file_and_line(run, tmp_path):
    (tmp_path / "visitors.csv").write_text("user,item\nzed,horn\nzed,\n")
    assert "visitors.csv, line 3" in run("recommend model --user-item visitors.csv", status=1)


def test_explain(run, tmp_path):
    best, why = run("recommend model --user bo --k 1"), run("explain model bo --picture why.svg")
    assert set(why["bundle"]) == {best["bundle"][0]}
    assert why["contribution"].sum() == pytest.approx(best["score"][0], abs=1e-4)
    assert "<svg" in (tmp_path / "why.svg").read_text()
    assert "must end in .png" in run("explain model bo cool --picture why.doc", status=1)


def test_similar_and_export(run, tmp_path):
    assert (
        run("similar model bop --k 2")["bundle"].tolist()
        == eb.load("model").similar("bop", 2)["bundle"].tolist()
    )
    run("export model --out vectors")
    assert pd.read_parquet("vectors/user_vectors.parquet")["user"].tolist() == ["ann", "bo", "cy", "di", "ed"]
