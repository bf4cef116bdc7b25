"""Choices here are pure noise, so any model that finds the held-out pairs has read them off."""

import numpy as np
import pandas as pd
import pytest

import ebrec_pyg as eb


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
