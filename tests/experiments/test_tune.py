import json
from dataclasses import replace

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import ebrec_pyg as eb
from ebrec_pyg.experiments.search import Search
from ebrec_pyg.transforms import DirectedImpressions, UserProfileImpressions, WeightedImpressions

GRAPHS = ["traditional", "up", "dg", "weighted"]
KINDS = [kind for name in eb.models.__all__ if hasattr(kind := getattr(eb.models, name), "search_space")]


@pytest.fixture(scope="module")
def log():
    return eb.leave_last_out(eb.datasets.impression_log(200, 150))


def outcomes(found):
    return found.trials.drop(columns="seconds")


@pytest.mark.parametrize("kind", [kind for kind in KINDS if not kind.__abstractmethods__])
def test_every_model(kind, planted):
    quick = {"epochs": 2, "generator": eb.Popularity()}
    model = kind(**{name: value for name, value in quick.items() if name in kind.model_fields})
    found = eb.tune(model, planted, trials=2, refit=False)
    assert len(found.trials) == (2 if kind.search_space else 1)
    assert set(found.settings) == set(kind.search_space) - set(quick)
    assert found.score == found.trials["ndcg@20"].max()
    assert found.score == pytest.approx(eb.evaluate(found.model, planted.valid)["ndcg@20"])
    own = pd.Series({name: getattr(model, name) for name in found.settings}, dtype=object).dropna()
    assert found.trials.iloc[0][list(found.settings)].dropna().to_dict() == own.to_dict()
    with pytest.raises(eb.errors.NotFittedError):
        model.recommend()


def test_each_trial_scores_as_a_fit_of_its_own_and_rounds_try_every_graph(log):
    found = eb.tune(eb.RP3beta(), log, trials=24, graphs=GRAPHS)
    rows = found.trials[list(found.settings)].to_dict("records")
    scores = [eb.evaluate(eb.RP3beta(**row).fit(log.train), log.valid)["ndcg@20"] for row in rows]
    assert found.trials["ndcg@20"].tolist() == pytest.approx(scores)
    named = [None, UserProfileImpressions(), DirectedImpressions()]
    assert [row["transform"] for row in rows[:4]] == [*named, WeightedImpressions(0.5, 0.5)]
    best = rows[found.trials["ndcg@20"][:20].idxmax()]
    assert all(best | {"transform": transform} in [best, *rows[20:]] for transform in named)


def test_the_weighted_graph_starts_from_the_other_three(log):
    trials = eb.tune(eb.P3alpha(), log, trials=4, graphs="weighted").trials
    assert [(one.a, one.b) for one in trials["transform"]] == [(0, 0), (1, 1), (1, 0), (0.5, 0.5)]


@pytest.mark.parametrize("informative", [True, False])
def test_impressions_count_only_where_they_help(informative):
    split = eb.leave_last_out(eb.datasets.impression_log(600, 300, informative=informative))
    model = eb.P3alpha(neighbors=100, normalize=False)
    searches = (eb.tune(model, split, trials=8, graphs=graphs) for graphs in ([], GRAPHS, "up"))
    traditional, chosen, up = (eb.evaluate(one.model, split.test)["ndcg@20"] for one in searches)
    assert chosen > (1.1 if informative else 0.95) * traditional
    assert (up > traditional) == informative


def test_an_interrupted_search_resumes_as_the_same_search(log, tmp_path, monkeypatch):
    options = {"trials": 22, "random_trials": 5, "graphs": GRAPHS, "refit": False}
    whole, record, recorded = eb.tune(eb.RP3beta(), log, **options), Search.record, []

    def interrupt(search, trial):
        record(search, trial)
        recorded.append(trial)
        if len(search.trials) in (3, 9, 21, 22):
            raise KeyboardInterrupt

    monkeypatch.setattr(Search, "record", interrupt)
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            eb.tune(eb.RP3beta(), log, study=tmp_path / "study.json", **options)
    resumed = eb.tune(eb.RP3beta(), log, study=tmp_path / "study.json", **options)
    assert len(recorded) == 22
    assert_frame_equal(outcomes(resumed), outcomes(whole))
    assert_frame_equal(resumed.model.recommend(), whole.model.recommend())


def test_the_record_of_another_search_is_refused_and_kept(log, tmp_path):
    usual = {"model": eb.RP3beta(), "split": log, "trials": 1, "study": tmp_path / "study.json"}
    eb.tune(**usual)
    before = usual["study"].read_text()
    for change, cause in [
        ({"split": replace(log, valid=log.valid[1:])}, "data"),
        (
            {
                "split": replace(
                    log, train=eb.leave_last_out(eb.datasets.impression_log(200, 150, skips=5)).train
                )
            },
            "data",
        ),
        ({"model": eb.RP3beta(transform="up")}, "model"),
        ({"graphs": "dg"}, "space"),
        ({"seed": 1}, "seed"),
    ]:
        with pytest.raises(eb.InputError, match=f"holds a search with other {cause}"):
            eb.tune(**usual | change)
    assert usual["study"].read_text() == before
    usual["study"].write_text(json.dumps({"mine": 1}))
    with pytest.raises(eb.InputError, match="not the record of a search"):
        eb.tune(**usual)


@pytest.mark.parametrize("model", [eb.RP3beta(transform="dg"), eb.MFBPR(epochs=8)])
def test_the_refit_is_on_train_and_valid_for_the_epochs_found(model, log):
    kept, refitted = (eb.tune(model, log, trials=2, refit=refit) for refit in (False, True))
    history = kept.model.history
    epochs = {"epochs": history["epoch"][history["ndcg@20"].idxmax()]} if len(history) else {}
    assert refitted.settings == kept.settings | epochs
    expected = model.with_settings(**refitted.settings).fit(log.train_valid, 0)
    assert_frame_equal(refitted.model.recommend(), expected.recommend())


def test_the_test_part_is_never_read(log, tmp_path):
    blind = eb.tune(eb.RP3beta(), replace(log, test=None), trials=3, study=tmp_path / "study.json")
    assert_frame_equal(outcomes(blind), outcomes(eb.tune(eb.RP3beta(), log, trials=3)))
    eb.tune(eb.RP3beta(), replace(log, test=None, train_valid=None), trials=1, refit=False)


def test_given_settings_stay_and_a_space_replaces_the_models_own(log):
    space = {"neighbors": (3, 7), "beta": eb.Range(0.01, 0.1, log=True)}
    found = eb.tune(eb.RP3beta(alpha=1), log, trials=6, random_trials=3, space=space)
    assert "alpha" not in found.trials
    assert set(found.trials["neighbors"]) == {3, 7}
    assert found.trials["beta"].between(0.01, 0.1).all()


def test_a_trial_that_diverges_only_loses(log):
    found = eb.tune(eb.MFBPR(epochs=2), log, trials=6, space={"lr": [0.01, 1e30]})
    assert found.trials["ndcg@20"].isna().tolist() == (found.trials["lr"] > 1).tolist() != [False] * 6
    assert found.settings["lr"] == 0.01
    with pytest.raises(eb.DivergenceError, match="every trial"):
        eb.tune(eb.MFBPR(epochs=2, lr=1e30), log, trials=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": eb.RP3beta}, "takes a model and a Split"),
        ({"trials": 0}, "trials must be a whole number of at least 1"),
        ({"random_trials": 1.5}, "random_trials must be a whole number"),
        ({"space": {"alfa": [1]}}, "no setting 'alfa'"),
        ({"space": {"alpha": eb.Range(0.0, 9.0)}}, "alpha=9.0"),
        ({"space": {"alpha": []}}, "must be a Range or a list"),
        ({"graphs": ["up", "down"]}, "The graphs are"),
        ({"graphs": GRAPHS, "model": eb.MFBPR()}, "would ignore it"),
        ({"graphs": GRAPHS, "model": eb.RP3beta(transform="up")}, "one or the other"),
    ],
)
def test_mistakes_show_before_the_first_trial(log, tmp_path, change, message):
    with pytest.raises(eb.InputError, match=message):
        eb.tune(**{"model": eb.RP3beta(), "split": log, "study": tmp_path / "study.json"} | change)
    assert not any(tmp_path.iterdir())


def test_validation_pairs_are_needed(log):
    with pytest.raises(eb.InputError, match="needs a validation part"):
        eb.tune(eb.RP3beta(), replace(log, valid=pd.DataFrame()))
    with pytest.raises(eb.InputError, match="is not held out"):
        eb.tune(eb.RP3beta(), replace(log, train=log.train_valid))


def test_the_refit_keeps_what_the_winning_fit_chose(planted):
    found = eb.tune(eb.InductiveEBRec(dim=8, epochs=2), planted, trials=1)
    assert found.model.temperature == found.settings["temperature"] == found.model.history["temperature"][0]
