from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames
from ebrec_pyg.data.schema import BUNDLE_ITEM, USER_BUNDLE
from ebrec_pyg.models.job import Job


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: eb.EBRec(dim=0), "dim=0"),
        (lambda: eb.EBRec(lr=float("nan")), "lr=nan"),
        (lambda: eb.EBRec(user_item_dropout=1), "less than 1"),
        (lambda: eb.EBRec(epoch=3), "no setting 'epoch'; try epochs"),
        (lambda: eb.EBRec(target="item"), "target='item'"),
        (lambda: eb.EBRec(generator=eb.CrossCBR()), "a generator must rank items"),
        (lambda: eb.EBRec(generator=3), "generator=3: a generator must rank items.$"),
        (lambda: eb.EBRec(generator="nope"), "no model 'nope'"),
        (lambda: eb.CrossCBR.preset("steam"), "it has youshu, netease, ifashion"),
    ],
)
def test_settings_are_checked_on_construction(build, message):
    with pytest.raises(eb.InputError, match=message):
        build()


def test_models_given_by_name_are_held_as_models():
    assert eb.EBRec(generator="lightgcl").generator == eb.LightGCL()
    assert eb.Blend(parts=["lightgcn", eb.MFBPR(dim=8)]).parts == (eb.LightGCN(), eb.MFBPR(dim=8))


def test_presets_hold_the_published_settings_and_take_changes():
    model = eb.EBRec.preset("NetEase", epochs=np.int64(3))
    assert (model.epochs, model.negatives, model.user_path_weight, model.batch_size) == (3, 10, 0.5, 4096)
    assert (model.user_item_dropout, model.user_bundle_dropout, model.bundle_item_dropout) == (0.2, 0.5, 0.1)
    assert (model.loss, model.hide_batch, model.averaging, model.weight_decay) == ("bpr", False, 0, 4e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"valid": 1}, "valid must"),
        ({"seed": -1}, "seed must"),
        ({"device": "abacus"}, "'abacus' cannot be used"),
    ],
)
def test_arguments_are_checked(planted, options, message):
    with pytest.raises(eb.InputError, match=message):
        eb.MFBPR().fit(planted.train, **options)


def test_a_split_is_not_a_graph_and_training_pairs_are_not_validation(planted):
    with pytest.raises(eb.InputError, match=r"pass split\.train"):
        eb.MFBPR().fit(planted)
    with pytest.raises(eb.InputError, match="valid is not held out"):
        eb.MFBPR().fit(planted.train_valid, planted.valid)


@pytest.mark.parametrize("missing", ["user_bundle", "user_item", "bundle_item"])
def test_a_missing_table_is_named(tables, missing):
    del tables[missing]
    with pytest.raises(eb.InputError, match=f"{missing} table"):
        eb.EBRec().fit(eb.from_frames(**tables))


def test_items_are_ranked_on_request_or_where_there_are_no_bundles(tables):
    asked = eb.LightGCN(target="item", epochs=1).fit(eb.from_frames(**tables))
    implied = eb.Popularity().fit(eb.from_frames(user_item=tables["user_item"]))
    assert asked.recommend().columns[1] == "item"
    assert implied.recommend("ann", k=1)["item"].tolist() == ["drum"]


def test_nothing_to_learn_when_everyone_has_everything():
    with pytest.raises(eb.InputError, match="Every user already has everything"):
        eb.MFBPR().fit(eb.from_frames(pd.DataFrame({"user": [1, 2], "bundle": 1})))


def test_valid_zero_trains_for_all_epochs(planted):
    history = eb.MFBPR(epochs=4, patience=1).fit(planted.train, valid=0).history
    assert history["epoch"].tolist() == [1, 2, 3, 4]
    assert "ndcg@20" not in history


def test_with_its_own_validation_the_final_model_learns_from_every_pair(planted):
    model = eb.MFBPR().fit(planted.train)
    epochs = model.history["ndcg@20"].idxmax() + 1
    assert epochs < len(model.history)
    direct = eb.MFBPR(epochs=epochs).fit(planted.train, valid=0)
    pd.testing.assert_frame_equal(model.recommend(), direct.recommend(), check_exact=True)


def test_a_graph_with_attributes_or_its_own_pseudo_items(planted):
    graph = planted.train.clone()
    graph.name = "shop"
    assert len(eb.MFBPR(epochs=1).fit(graph).recommend(k=1)) == 200

    enhanced = eb.transforms.PseudoItems(eb.Popularity(), k=4)(graph)
    supplied = eb.EBRec(epochs=1, pseudo_items=0).fit(enhanced, planted.valid)
    made = eb.EBRec(epochs=1, pseudo_items=4, generator="popularity").fit(graph, planted.valid)
    pd.testing.assert_frame_equal(supplied.recommend(), made.recommend())
    with pytest.raises(eb.InputError, match="already transformed"):
        eb.EBRec().fit(enhanced)


def test_a_diverging_fit_leaves_the_model_as_it_was(planted):
    model = eb.MFBPR(lr=1e30)
    with pytest.raises(eb.DivergenceError, match="lower lr"):
        model.fit(planted.train)
    with pytest.raises(eb.EbrecError, match="not fitted"):
        model.recommend()


def test_row_order_does_not_change_the_model(planted):
    tables = to_frames(planted.train)
    shuffled = {name: frame.sample(frac=1, random_state=0) for name, frame in tables.items()}
    one, other = (
        eb.EBRec(epochs=2, pseudo_items=0).fit(eb.from_frames(**t)).recommend() for t in (tables, shuffled)
    )
    pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_a_log_that_records_bundle_contents_does_not_inflate_validation():
    """Bundles are taken at random, so only the leak could tell which were held out."""
    tables = to_frames(
        eb.datasets.synthetic(200, 3000, 300, noise=1, skew=eb.datasets.generated.Skew(0, 0, 0, 0))
    )
    tables["user_item"] = tables["user_bundle"].merge(tables["bundle_item"])[["user", "item"]]
    model = eb.EBRec(epochs=8, pseudo_items=0).fit(eb.from_frames(**tables))
    assert model.history["recall@20"].max() < 0.15  # Chance is 20 in 290.


relation = st.sets(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=7)


@pytest.mark.filterwarnings("ignore::ebrec_pyg.errors.DataWarning")
@given(relation, relation, relation)
@example({(0, 0), (0, 1), (0, 2), (1, 0)}, {(0, 0)}, {(1, 0), (2, 0)})
def test_any_tiny_data_gives_each_user_all_that_they_lack(taken, used, contents):
    columns = [["user", "bundle"], ["user", "item"], ["bundle", "item"]]
    graph = eb.from_frames(*map(pd.DataFrame, map(sorted, (taken, used, contents)), [None] * 3, columns))
    everything = set(product(graph["user"].ids, graph["bundle"].ids))
    assume({user for user, _ in everything - taken} & {user for user, _ in taken})
    lists = eb.EBRec(epochs=1, generator=eb.MFBPR(epochs=1)).fit(graph, progress=False).recommend()
    assert set(zip(lists["user"], lists["bundle"], strict=True)) == everything - taken
    assert np.isfinite(lists["score"]).all()


def test_a_relation_is_sorted_once_and_the_model_keeps_none_of_trainings_forms(planted):
    job = Job.of(planted.train, None, 0.1, 0, "cpu", False)
    inner, _ = job.set_aside()
    assert inner.relation(BUNDLE_ITEM).pattern is job.relation(BUNDLE_ITEM).pattern
    assert len(inner.relation(USER_BUNDLE).weight) < len(job.relation(USER_BUNDLE).weight)
    seen = eb.CrossCBR(epochs=1, hide_batch=True).run(job).catalogue.seen
    assert not {"T", "symmetric", "transposed", "keys"} & {*vars(seen), *vars(seen.pattern)}
    assert not job.validated
