import io
import json
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

import ebrec_pyg as eb
from ebrec_pyg.cli import main
from ebrec_pyg.data import to_frames


@pytest.fixture
def ebrec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, succeeds=True):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert (result.exit_code == 0) == succeeds, result.output
        return result.stdout if succeeds else result.stderr

    return run


def test_split_fit_evaluate_recommend_match_python(ebrec, planted, tmp_path):
    for name, frame in to_frames(planted.train).items():
        frame.rename(columns={"user": "Customer"}).to_csv(tmp_path / f"{name}.csv", index=False)
    ebrec("split . --out parts --column customer=user")
    settings = "--model ebrec --epochs 2 --set generator=popularity --set patience=none"
    assert ebrec(f"fit parts --out m {settings} --seed 3") == ""

    split = eb.read_split("parts")
    model = eb.EBRec(epochs=2, generator=eb.Popularity()).fit(split.train, split.valid, seed=3)
    for test in ("parts", "parts/test.csv"):
        assert json.loads(ebrec(f"evaluate m {test} --k 5,20")) == eb.evaluate(model, split.test, [5, 20])
    printed = pd.read_csv(io.StringIO(ebrec("recommend m --k 3")), dtype={"user": str, "bundle": str})
    pd.testing.assert_frame_equal(printed, model.recommend(k=3), check_dtype=False)
    ebrec("recommend m --k 3 --out lists.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("lists.parquet"), model.recommend(k=3))
    assert "already split" in ebrec("split parts --out again", succeeds=False)


def test_filters_take_ids_and_files(ebrec, folder, tmp_path):
    ebrec("fit tables --model popularity --out m")
    (tmp_path / "stock.csv").write_text("bundle\nbop\nska\npunk\n")
    lines = ebrec("recommend m --user ann --user zed --allow stock.csv --deny punk --unknown popular").split()
    assert lines == ["user,bundle,score,rank", "ann,ska,1.0,1", "zed,bop,3.0,1", "zed,ska,1.0,2"]
    assert ebrec("recommend m --user ann --k 1 --include-seen").split()[1] == "ann,bop,3.0,1"
    assert ebrec("recommend m --user =A1 --k 1 --unknown popular").split()[1].startswith("'=A1,")
    assert ebrec("recommend m --user =A1 --k 1 --unknown popular --no-escape").split()[1].startswith("=A1,")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit nowhere --out new", "nowhere does not exist"),
        ("fit tables --out new --model oracle", "no model 'oracle'"),
        ("fit tables --out new --set dim=wide", "dim='wide'"),
        ("fit tables --out new --model mfbpr --set lr=1e30", "diverged"),
        ("fit tables --out tables", "Not overwriting tables"),
        ("fit tables --out new --model rp3beta --transform up", "needs impressions"),
        ("fit tables --out new --model rp3beta --transform weighted:0.5", "weighted:A,B"),
        ("fit tables --out new --model mfbpr --transform up", "would ignore it"),
        ("split tables --out new --by last", "has a time"),
        ("split tables --out new --by last --test 0.2", "--test does not apply to --by last"),
        ("split tables --out new --test-from 5", "--test-from does not apply to --by random"),
        ("tune tables --out tables", "Not overwriting tables"),
        ("tune tables --out new --study new/s.json", "must lie outside --out"),
        ("tune tables --model rp3beta --graphs traditional,dg --study s.json", "needs impressions"),
        ("split tables --out m", "already exists"),
        ("recommend m --user zed --out new.csv", "Unknown user: 'zed'"),
        ("recommend m --out new.xlsx", "must end in"),
        ("recommend m --allow tables/user_item.csv", "no 'bundle' column"),
        ("fit tables --out m/model.json/new", "model.json is a file"),
        ("recommend tables", "not a saved model"),
        ("evaluate m tables", "no test part"),
        ("evaluate m tables/user_bundle.csv", "are training pairs"),
        ("evaluate m tables/user_item.csv", "no 'bundle' column"),
        ("evaluate m tables --k ten", "not a valid integer"),
    ],
)
def test_errors_name_the_cause_and_write_nothing(ebrec, folder, tmp_path, line, message):
    ebrec("fit tables --model popularity --out m")
    before = set(tmp_path.rglob("*"))
    assert message in ebrec(line, succeeds=False)
    assert set(tmp_path.rglob("*")) == before


def test_the_demo_beats_popularity(ebrec):
    ndcg = {line.split()[0]: line.split()[-1] for line in ebrec("demo").splitlines() if line}
    assert float(ndcg["Blend"]) > 2 * float(ndcg["Popularity"])


def test_help_needs_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "ebrec_pyg", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "ebrec fit tables/" in result.stdout
    assert "torch" not in result.stderr
    assert "pandas" not in result.stderr


@pytest.fixture
def log(tmp_path):
    tables = to_frames(eb.datasets.impression_log(80, 60))
    rows = tables["impressions"].merge(tables["user_item"].assign(clicked="yes"), how="left")
    rows.fillna("no").to_csv(tmp_path / "log.csv", index=False)
    return eb.read_log(tmp_path / "log.csv")


@pytest.mark.parametrize(
    ("options", "split"),
    [
        ("--by last --drop-short", lambda log: eb.leave_last_out(log, drop_short=True)),
        ("--by time --valid-from 0.6 --test-from 0.8", lambda log: eb.time_split(log, 0.6, 0.8)),
        ("--by random --test 0.3 --seed 2", lambda log: eb.random_split(log, test=0.3, seed=2)),
    ],
)
def test_a_log_through_split_fit_and_evaluate(ebrec, log, options, split):
    ebrec(f"split log.csv --out parts {options}")
    ebrec("fit parts --model rp3beta --transform weighted:0.3,0.1 --target item --out m")
    parts, weighted = split(log), eb.transforms.WeightedImpressions(0.3, 0.1)
    expected = eb.evaluate(eb.RP3beta(transform=weighted).fit(parts.train), parts.test)
    assert len(expected) == 6
    assert json.loads(ebrec("evaluate m parts")) == pytest.approx(expected)


def test_tune_matches_python_and_resumes(ebrec, log):
    ebrec("split log.csv --out parts --by last")
    line = "tune parts --model p3alpha --set neighbors=9 --graphs up,dg --study s.json --no-refit --trials"
    ebrec(f"{line} 2")
    printed, parts = json.loads(ebrec(f"{line} 4 --out m")), eb.read_split("parts")
    found = eb.tune(eb.P3alpha(neighbors=9), parts, trials=4, graphs=["up", "dg"], refit=False)
    assert (
        printed["ndcg@20"] == found.score == pytest.approx(eb.evaluate(eb.load("m"), parts.valid)["ndcg@20"])
    )
    assert eb.P3alpha(neighbors=9, **printed["settings"]).describe() == found.model.describe()


def test_tuning_on_data_with_no_split_ends_with_all_of_it(ebrec, log):
    settings = json.loads(ebrec("tune log.csv --model rp3beta --transform dg --trials 2 --out m"))["settings"]
    expected = eb.RP3beta(transform="dg", **settings).fit(log)
    pd.testing.assert_frame_equal(eb.load("m").recommend(), expected.recommend())


def test_a_timed_log_is_split_by_last_and_settings_take_lists(ebrec, folder, tmp_path):
    rows = [f"{user},{item},1,{item}" for user in "ab" for item in range(5)]
    (tmp_path / "log.csv").write_text("\n".join(["user,item,clicked,time", *rows]))
    ebrec("split log.csv --out parts")
    assert eb.read_split("parts").test["item"].tolist() == ["4", "4"]
    assert "weighted:0.3,0.1" in ebrec("compare log.csv --model rp3beta:transform=weighted:0.3,0.1 --seeds 1")
    ebrec("fit tables --model multicbr --epochs 1 --set view_weights=0.5,0.2,0.3 --out m")
    assert eb.load("m").view_weights == (0.5, 0.2, 0.3)


@pytest.mark.parametrize(
    "line", ["fit no/tables --out m", "recommend absent", "split . --out s --by last --test 1"]
)
def test_a_mistyped_command_fails_without_torch(line, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "ebrec_pyg", *line.split()]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 2
    assert "does not" in result.stderr
    assert "torch" not in result.stderr
