import copy

import pytest
import torch
from pandas.testing import assert_frame_equal
from torch_geometric.transforms import BaseTransform, Compose

import ebrec_pyg as eb
from ebrec_pyg.data.schema import USER_ITEM, saw
from ebrec_pyg.transforms import DirectedImpressions, UserProfileImpressions, WeightedImpressions
from ebrec_pyg.transforms.naming import as_transform
from tests.dense import graph_of

# A pair that was shown and taken, one only shown, one only taken, and neither.
R, M = [[1, 0], [1, 0]], [[1, 1], [0, 0]]


def directions(graph, target="item"):
    def dense(store, order):
        return torch.zeros(2, 2).index_put_(tuple(store.edge_index[order]), store.edge_weight).tolist()

    stores = graph[target, "reaches", "user"], graph["user", "reaches", target]
    assert all((store.edge_weight > 0).all() for store in stores)
    return dense(stores[0], [1, 0]), dense(stores[1], [0, 1])


@pytest.fixture
def both():
    graph = eb.datasets.synthetic(40, 50, 30)
    other = eb.datasets.synthetic(40, 50, 30, seed=1)
    for target in ("item", "bundle"):
        graph[saw(target)].edge_index = other["user", "interacts", target].edge_index
    return graph


@pytest.mark.parametrize("target", ["item", "bundle"])
@pytest.mark.parametrize(
    ("transform", "a", "b"),
    [
        (UserProfileImpressions(), M, M),
        (DirectedImpressions(), M, R),
        (DirectedImpressions(merge=True), [[1, 1], [1, 0]], R),
        (WeightedImpressions(0, 0), R, R),
        (WeightedImpressions(0.25, 0.5), [[1, 0.25], [0.75, 0]], [[1, 0.5], [0.5, 0]]),
        (WeightedImpressions(0.25, 1, merge=True), [[1, 0.25], [1, 0]], [[1, 1], [1, 0]]),
    ],
)
def test_the_two_directions(transform, a, b, target):
    assert isinstance(transform, BaseTransform)
    assert directions(transform(graph_of(R, M, target)), target) == (a, b)


def test_the_input_and_the_interactions_stay_as_they_are():
    for graph in (graph_of(R, M), DirectedImpressions()(graph_of(R, M))):
        before = copy.deepcopy(graph)
        after = UserProfileImpressions()(graph)
        assert str(graph.to_dict()) == str(before.to_dict())
        assert torch.equal(after[USER_ITEM].edge_index, before[USER_ITEM].edge_index)


def test_repeated_pairs_count_once():
    graph = graph_of(R, M)
    graph[saw("item")].edge_index = graph[saw("item")].edge_index.repeat(1, 3)
    assert directions(DirectedImpressions()(graph)) == (M, R)


def test_they_compose(both):
    parts = [DirectedImpressions(target="item"), UserProfileImpressions(target="bundle")]
    graph = Compose([*parts, eb.transforms.PseudoItems(eb.Popularity(), k=2)])(both)
    for target, source in (("item", "interacts"), ("bundle", "saw")):
        assert torch.equal(
            graph["user", "reaches", target].edge_index, both["user", source, target].edge_index
        )
    assert directions(Compose([UserProfileImpressions(), DirectedImpressions()])(graph_of(R, M))) == (M, R)


def test_missing_impressions_are_named(planted):
    with pytest.raises(eb.InputError, match="DirectedImpressions needs impressions of items or bundles"):
        DirectedImpressions()(planted.train)
    with pytest.raises(eb.InputError, match="needs impressions of bundles"):
        DirectedImpressions(target="bundle")(graph_of(R, M))


@pytest.mark.parametrize("value", ["weighted:2,0", "weighted:nan,0", "weighted:1", "up:1,1", "x", 3, Compose])
def test_bad_transforms(value):
    with pytest.raises(eb.InputError, match=r"from 0 to 1|expected a transform"):
        as_transform(value)


def test_a_transformed_graph_cannot_be_split(both):
    with pytest.raises(eb.InputError, match="already transformed"):
        eb.random_split(DirectedImpressions()(both))


@pytest.mark.parametrize("model", [eb.RP3beta(), eb.LightGCN(epochs=2), eb.EBRec(epochs=2, pseudo_items=0)])
def test_a_models_transform_equals_a_transformed_graph_and_is_saved(model, both, tmp_path):
    transform = Compose([WeightedImpressions(0.3, 0.1, merge=True), DirectedImpressions(target="item")])
    expected = model.fit(transform(both), 0).recommend()
    assert not expected.equals(model.fit(both, 0).recommend())
    model.with_settings(transform=transform).fit(both, 0).save(tmp_path)
    loaded = eb.load(tmp_path)
    assert loaded.transform.transforms == transform.transforms
    assert_frame_equal(loaded.recommend(), expected)
    assert_frame_equal(loaded.fit(both, 0).recommend(), expected)


def test_a_transform_that_is_code_must_be_passed_again(both, tmp_path):
    model = eb.P3alpha(transform=lambda graph: DirectedImpressions()(graph)).fit(both)
    model.save(tmp_path)
    assert_frame_equal(eb.load(tmp_path).recommend(), model.recommend())
    with pytest.raises(eb.InputError, match="was not saved with the model"):
        eb.load(tmp_path).fit(both)


@pytest.mark.parametrize("kind", [eb.Popularity, eb.OverlapLookup, eb.MFBPR, eb.LightGCL])
def test_a_model_that_would_ignore_a_transform_refuses_it(kind, both):
    with pytest.raises(eb.InputError, match="would ignore it"):
        kind(transform="up")
    with pytest.raises(eb.InputError, match="would ignore this graph's impression transform"):
        kind().fit(DirectedImpressions()(both), 0)


@pytest.mark.parametrize("kind", [eb.RP3beta, eb.LightGCN])
def test_a_transform_of_the_other_target_is_refused(kind, both):
    with pytest.raises(eb.InputError, match="would ignore a transform of item impressions"):
        kind(transform=DirectedImpressions(target="item")).fit(both)
