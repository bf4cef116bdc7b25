"""Choices here are pure noise, so any model that finds the held-out pairs has read them off."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.data import leak
from ebrec_pyg.data.holdout import hold_out
from ebrec_pyg.data.schema import USER_BUNDLE, USER_ITEM


@pytest.fixture(scope="module")
def noise():
    random = np.random.default_rng(0)
    contents = pd.DataFrame({"bundle": np.arange(200).repeat(4), "item": random.integers(2000, size=800)})
    taken = pd.DataFrame({"user": np.arange(200).repeat(5), "bundle": random.integers(200, size=1000)})
    taken["time"] = 10 * np.arange(1000)
    return taken, contents, taken.merge(contents)[["user", "item", "time"]]


def recall(split, **settings):
    return eb.evaluate(eb.PathRanker(**settings).fit(split.train_valid), split.test, 5)["recall@5"]


@pytest.mark.parametrize("split", [eb.random_split, eb.leave_last_out])
def test_impressions_of_a_bundles_items_go_with_it(noise, split):
    taken, contents, items = noise
    graph = eb.from_frames(taken, bundle_item=contents, impressions=items.assign(time=items["time"] - 1))
    assert "Leak: the impressions table" in eb.audit(graph).finding
    assert recall(split(graph)) < 0.1


def test_the_bundle_that_logged_a_held_out_item_goes_with_it(noise):
    taken, contents, items = noise
    split = eb.random_split(eb.from_frames(taken, items, contents), target="item")
    assert (
        eb.data.to_frames(split.train_valid)["user_bundle"]
        .merge(contents)
        .merge(split.test[["user", "item"]])
        .empty
    )
    assert eb.PathRanker().fit(split.train, split.valid).recommend(k=1).columns[1] == "item"


def test_the_absence_of_an_impression_teaches_nothing():
    random = np.random.default_rng(0)
    shown = [(user, bundle, 1) for user in range(300) for bundle in random.choice(100, 70, replace=False)]
    taken = [(user, random.integers(100), time) for user in range(300) for time in range(10, 15)]
    taken, shown = (pd.DataFrame(rows, columns=["user", "bundle", "time"]) for rows in (taken, shown))
    assert recall(eb.leave_last_out(eb.from_frames(taken, impressions=shown))) < 0.1  # By chance .05.


def test_times_in_two_units_are_refused(noise):
    taken, _, items = noise
    graph = eb.from_frames(taken.assign(time=1.7e12 + taken["time"]), items.assign(time=1.7e9))
    with pytest.raises(eb.InputError, match="not in one unit"):
        eb.leave_last_out(graph)


def test_skipping_counts_where_nothing_is_shown_twice():
    random = np.random.default_rng(0)
    rows = [(user, *row) for user in range(300) for row in enumerate(random.choice(100, 60, replace=False))]
    log = pd.DataFrame(rows, columns=["user", "time", "bundle"]).assign(clicked=random.random(18000) < 0.2)
    assert recall(eb.leave_last_out(eb.from_frames(impressions=log))) > 0.07  # By chance .055.


def test_the_overlap_that_a_small_catalogue_has_by_chance_is_no_leak():
    random = np.random.default_rng(0)

    def table(row, rows, column, columns, each):
        chosen = [random.choice(columns, each, replace=False) for _ in range(rows)]
        return pd.DataFrame({row: np.arange(rows).repeat(each), column: np.concatenate(chosen)})

    taken, contents = table("user", 200, "bundle", 5, 3), table("bundle", 5, "item", 30, 19)
    graph = eb.from_frames(taken, table("user", 200, "item", 30, 18), contents)
    assert eb.random_split(graph).train[USER_ITEM].edge_index.size(1) == 200 * 18
    assert eb.random_split(graph, target="item").train[USER_BUNDLE].edge_index.size(1) == 200 * 3


@given(*[st.sets(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2)] * 2, st.integers(1, 9))
def test_bundles_that_logged_all_their_items_take_those_that_no_other_explains(taken, contents, block):
    taken, contents = (
        pd.DataFrame(taken, columns=["user", "bundle"]),
        pd.DataFrame(contents, columns=["bundle", "item"]),
    )
    taken = taken[taken["bundle"].isin(contents["bundle"])]
    assume(len(taken) > 1)
    graph = eb.from_frames(taken, taken.merge(contents)[["user", "item"]], contents)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(leak, "_BLOCK", block)
        train = hold_out(graph, "bundle", graph[USER_BUNDLE].edge_index[:, 1::2])
    left = eb.data.to_frames(train)
    explained = left["user_bundle"].merge(contents)[["user", "item"]]
    assert set(left["user_item"].itertuples(index=False)) == set(explained.itertuples(index=False))


@pytest.mark.parametrize("as_clicks", [False, True])
def test_an_item_that_a_held_out_bundle_logs_again_leaves_no_gap(noise, as_clicks):
    taken, contents, items = noise
    bundles = {"impressions": taken.assign(clicked=1)} if as_clicks else {"user_bundle": taken}
    split = eb.leave_last_out(eb.from_frames(user_item=items, bundle_item=contents, **bundles))
    tables = eb.data.to_frames(split.train)
    logged = tables["user_bundle"].merge(contents)
    assert len(logged.merge(split.test.merge(contents), on=["user", "item"])) > 0
    assert len(logged.merge(tables["user_item"], on=["user", "item"])) == len(logged)
