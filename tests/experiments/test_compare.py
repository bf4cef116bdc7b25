import importlib.util
import json
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames

QUICK = eb.MFBPR(epochs=2, dim=8)


class MostTaken:
    """Popularity from outside the library: it ignores what users have, and lists its worst first."""

    def __init__(self, sign=1):
        self.sign = sign

    def fit(self, graph):
        counts = to_frames(graph)["user_bundle"]["bundle"].value_counts().reindex(range(120), fill_value=0)
        self.best = (self.sign * counts).sort_values(ascending=False, kind="stable").index
        del graph["user", "interacts", "bundle"]

    def recommend(self, users, k):
        rows = [(user, bundle, -place) for user in users for place, bundle in enumerate(self.best[:k])]
        return pd.DataFrame(rows[::-1], columns=["user", "bundle", "score"])


@pytest.fixture(scope="module")
def result(planted):
    return eb.compare({"mf": QUICK}, planted, seeds=[3, 5], k=[20, 5], progress=False)


@pytest.fixture
def fits(monkeypatch):
    """The seed of each fit of an MFBPR."""
    seeds, learn = [], eb.MFBPR.learn
    monkeypatch.setattr(eb.MFBPR, "learn", lambda self, job: seeds.append(job.seed) or learn(self, job))
    return seeds


def test_the_table_matches_separate_fits(result, planted):
    def recalls(model, seed=0):
        fitted = model.with_settings().fit(planted.train, planted.valid, seed=seed)
        return eb.evaluate(fitted, planted.test, 5, per_user=True)["recall@5"]

    mf, floor, lookup = (
        [recalls(QUICK, 3), recalls(QUICK, 5)],
        recalls(eb.Popularity()),
        recalls(eb.OverlapLookup()),
    )
    table = result.table
    assert table.index.tolist() == ["mf", "Popularity", "OverlapLookup"]
    assert table["recall@5"].tolist() == pytest.approx([np.mean(mf), floor.mean(), lookup.mean()])
    assert table["recall@5_sd"].tolist() == pytest.approx([abs(mf[0].mean() - mf[1].mean()) / 2**0.5, 0, 0])
    low, high = sorted(stats.ttest_rel(values, floor).pvalue for values in (sum(mf) / 2, lookup))
    assert sorted(table["recall@5_p"].dropna()) == pytest.approx([2 * low, max(2 * low, high)], abs=0)
    assert np.isnan(table.loc["Popularity", "recall@5_p"])
    assert result.per_user.loc["mf", 5]["recall@5"].to_dict() == mf[1].to_dict()


def test_a_result_says_how_it_came_about(result):
    assert result.table.loc["mf", "training"] == (
        "defaults with dim=8, epochs=2; bpr loss; averaged weights; epoch chosen on validation"
    )
    assert result.record["seeds"] == [3, 5]
    assert eb.MFBPR(**result.record["models"]["mf"]["settings"]) == QUICK
    assert result.record["versions"]["ebrec_pyg"] == eb.__version__
    with pytest.raises(eb.errors.NotFittedError):
        QUICK.recommend()


def test_names_classes_and_a_graph(planted, fits):
    models = ["crosscbr:youshu:epochs=1", QUICK, QUICK, eb.Popularity]
    table = eb.compare(models, planted.train, seeds=1, baseline="mfbpr", metrics=["ndcg", "gini"]).table
    assert table.index.tolist() == [
        "CrossCBR:youshu:epochs=1",
        "MFBPR",
        "MFBPR 2",
        "Popularity",
        "OverlapLookup",
    ]
    assert table["training"].iloc[0].startswith("preset youshu with epochs=1; bpr loss; epoch")
    assert table.loc["MFBPR 2", "ndcg@20_p"] == 1
    assert table["gini@20_p"].isna().all()
    assert fits == [0]


def test_any_object_with_fit_and_recommend(planted):
    own = MostTaken()
    table = eb.compare([own], planted, seeds=1).table
    assert table.loc["MostTaken", "ndcg@20"] == table.loc["Popularity", "ndcg@20"]
    assert table.loc["MostTaken", "training"] == "its own fit; takes no seed"
    assert not hasattr(own, "best")


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([1], "must be a pandas DataFrame"),
        (pd.DataFrame({"user": [0], "bundle": ["x"]}), "not in the data: 'x'"),
    ],
)
def test_an_object_with_bad_lists(planted, monkeypatch, lists, message):
    monkeypatch.setattr(MostTaken, "recommend", lambda self, users, k: lists)
    with pytest.raises(eb.InputError, match=f"MostTaken.recommend.*{message}"):
        eb.compare(MostTaken, planted, seeds=1)


def test_held_out_items_turn_the_models_to_items(planted):
    split = eb.random_split(planted.train, target="item")
    assert eb.compare(QUICK, split, seeds=1).table.index.tolist() == ["MFBPR", "Popularity"]
    with pytest.raises(eb.InputError, match="EBRec ranks bundles, and the held-out pairs are items"):
        eb.compare("ebrec", split)


def test_tuning_never_sees_the_test_part_and_is_resumed(planted, fits, tmp_path):
    options = {"seeds": 2, "trials": 3, "runs": tmp_path}
    first = eb.compare(QUICK, planted, **options)
    assert first.table["training"].str.rpartition("; ")[2].tolist() == [
        "tuned in 3 trials",
        *["not tuned"] * 2,
    ]
    fits.clear()
    assert eb.compare(QUICK, planted, **options, resume=True).record == first.record
    assert not fits
    other = eb.compare(QUICK, replace(planted, test=planted.test.iloc[::2]), seeds=1, trials=3)
    assert other.record["models"] == first.record["models"]
    found = eb.tune(QUICK, planted, trials=3, refit=False)
    assert first.runs["valid_ndcg@20"][0] == pytest.approx(found.score)


def test_a_model_with_nothing_left_to_search_is_not_called_tuned(planted):
    fixed = QUICK.with_settings(**{name: getattr(QUICK, name) for name in QUICK.search_space})
    table = eb.compare({"fixed": fixed, "free": QUICK}, planted, seeds=1, trials=2).table
    assert table["training"].str.rpartition("; ")[2].tolist()[:2] == ["not tuned", "tuned in 2 trials"]


def test_an_interrupted_comparison_resumes_when_asked(result, planted, fits, monkeypatch, tmp_path):
    options = {"seeds": [3, 5], "k": [20, 5], "runs": tmp_path}
    learn = eb.MFBPR.learn

    def interrupted(self, job):
        if job.seed == 5:
            raise KeyboardInterrupt
        return learn(self, job)

    with monkeypatch.context() as patch:
        patch.setattr(eb.MFBPR, "learn", interrupted)
        with pytest.raises(KeyboardInterrupt):
            eb.compare({"mf": QUICK}, planted, **options)
    with pytest.raises(eb.InputError, match="holds earlier runs"):
        eb.compare({"mf": QUICK}, planted, **options)
    resumed = eb.compare({"mf": QUICK}, planted, **options, resume=True)
    assert fits == [3, 5]
    assert resumed.runs["resumed"].tolist() == [True] + [False] * 5
    assert "1 of 6 runs were resumed" in str(resumed)
    assert_frame_equal(resumed.per_user, result.per_user, check_exact=True)


def test_no_old_run_passes_for_a_new_one(planted, monkeypatch, tmp_path):
    def resumed(model=QUICK, split=planted, **changes):
        options = {"seeds": 1, "runs": tmp_path, "resume": True} | changes
        return eb.compare([model], split, **options).runs["resumed"][0]

    assert [resumed(), resumed(), resumed(QUICK.with_settings())] == [False, True, True]
    assert not resumed(QUICK.with_settings(lr=0.02))
    assert not resumed(seeds=[1])
    assert not resumed(k=10)
    assert not resumed(metrics="gini")
    assert not resumed(split=replace(planted, test=planted.test.iloc[1:]))
    assert not resumed(split=replace(planted, valid=planted.valid.iloc[1:]))
    assert not resumed(split=replace(planted, train=planted.train_valid, valid=planted.valid.iloc[:0]))
    assert [resumed(MostTaken()), resumed(MostTaken()), resumed(MostTaken(-1))] == [False, True, False]
    unpicklable = MostTaken()
    unpicklable.hook = lambda: None
    assert [resumed(unpicklable), resumed(unpicklable)] == [False, False]
    monkeypatch.setattr(eb, "__version__", "99")
    assert not resumed()


def test_editing_a_model_of_ones_own_fits_it_again(planted, monkeypatch, tmp_path):
    def resumed(code):
        (tmp_path / "mine.py").write_text(f"import ebrec_pyg as eb\nclass Mine(eb.Popularity):\n    {code}\n")
        spec = importlib.util.spec_from_file_location("mine", tmp_path / "mine.py")
        monkeypatch.setitem(sys.modules, "mine", importlib.util.module_from_spec(spec))
        spec.loader.exec_module(sys.modules["mine"])
        return eb.compare("mine", planted, seeds=1, runs=tmp_path / "runs", resume=True).runs["resumed"][0]

    assert [resumed("pass"), resumed("pass"), resumed("...")] == [False, True, False]


def test_kept_models_and_damaged_runs(planted, tmp_path):
    options = {"seeds": 1, "runs": tmp_path, "keep_models": True, "resume": True}
    run = eb.compare(QUICK, planted, **options).runs.iloc[0]
    assert eb.evaluate(eb.load(run["folder"]), planted.test)["ndcg@20"] == run["ndcg@20"]
    (tmp_path / run["folder"] / "per_user.parquet").write_text("half")
    with pytest.raises(eb.InputError, match="damaged; delete it"):
        eb.compare(QUICK, planted, **options)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models": []}, "no model to compare"),
        ({"models": [QUICK, 7]}, "object with fit and recommend; got 7"),
        ({"models": [QUICK, "nope"]}, "no model 'nope'"),
        ({"models": [QUICK, "ebrec:youshu:netease"]}, "two presets"),
        ({"data": "Youshu"}, "Expected a Split or a graph"),
        ({"seeds": 0}, "at least 1"),
        ({"seeds": [1, 1]}, "distinct seeds"),
        ({"k": []}, "k is empty"),
        ({"metrics": "auc"}, "The metrics are"),
        ({"trials": -1}, "trials must be"),
        ({"baseline": "x"}, "none of the models: MFBPR, Popularity"),
        ({"resume": True}, "need runs="),
        ({"runs": __file__}, "not a folder of runs"),
    ],
)
def test_bad_input_is_refused_before_any_fit(planted, fits, changes, message):
    with pytest.raises(eb.InputError, match=message):
        eb.compare(**{"models": QUICK, "data": planted} | changes)
    assert not fits


def test_bad_splits_are_refused_before_any_fit(planted, fits):
    frames = to_frames(planted.train)
    for message, split in {
        "no test part": replace(planted, test=planted.test.iloc[:0]),
        "is not held out": replace(planted, test=frames["user_bundle"]),
        "EBRec cannot be compared.*no user_item": replace(
            planted, train=eb.from_frames(frames["user_bundle"])
        ),
    }.items():
        with pytest.raises(eb.InputError, match=message):
            eb.compare([QUICK, "ebrec"], split)
    assert not fits


def test_the_report_keeps_names_as_text(planted, tmp_path):
    name = "=_a|b\n<i>*$\\x$* [c](http://d)"
    result = eb.compare({name: QUICK}, planted, seeds=2)
    result.write(tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert (
        r"| =\_a\|b &lt;i&gt;\*\$\\x\$\* \[c\](http\://d) | " + f"{result.table['recall@20'].iloc[0]:.4f} ±"
        in report
    )
    for plot in ("scores.png", "training.png"):
        assert f"]({plot})" in report
        assert (tmp_path / plot).read_bytes().startswith(b"\x89PNG")
    written = pd.read_csv(tmp_path / "results.csv")
    assert written["model"][0] == f"'{name}"
    assert written["ndcg@20"].tolist() == pytest.approx(result.table["ndcg@20"].tolist())
    assert json.loads((tmp_path / "comparison.json").read_text())["models"] == result.record["models"]


def test_a_report_replaces_only_a_report_and_only_when_whole(result, monkeypatch, tmp_path):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    (tmp_path / "report.md").write_text("mine")
    with pytest.raises(eb.InputError, match="neither empty nor an earlier comparison"):
        result.write(tmp_path)
    (tmp_path / "report.md").unlink()
    result.write(tmp_path, with_plots=False)
    before = contents()
    monkeypatch.setattr(eb.experiments.report, "markdown", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        replace(result, baseline="mf").write(tmp_path, with_plots=False)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(ImportError, match=r"ebrec_pyg\[plots\]"):
        result.write(tmp_path)
    assert contents() == before
