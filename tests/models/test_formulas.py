"""Each network's scores, loss and gradients against its paper's formulas on dense matrices."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

import ebrec_pyg as eb
from ebrec_pyg.data.schema import BUNDLE_ITEM, PSEUDO_ITEM, USER_BUNDLE, USER_ITEM, saw
from ebrec_pyg.models.base import Job
from ebrec_pyg.models.lightgcl import low_rank
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.training import Batches
from tests.dense import assert_same_values_and_gradients, matrix, mixed, nce, row_mean, sym

GRAPH = eb.transforms.PseudoItems(eb.Popularity(), k=3)(eb.datasets.synthetic(12, 20, 16))
X, Y, Z, PSEUDO = (matrix(GRAPH, one) for one in (USER_BUNDLE, USER_ITEM, BUNDLE_ITEM, PSEUDO_ITEM))
# Impressions that miss some of the interactions.
SHOWN = eb.datasets.synthetic(12, 20, 16, user_item=120, user_bundle=90, seed=1)
SHOWN_X, SHOWN_Y = (matrix(SHOWN, one) for one in (USER_BUNDLE, USER_ITEM))
GRAPH[saw("bundle")].edge_index, GRAPH[saw("item")].edge_index = SHOWN_X.nonzero().T, SHOWN_Y.nonzero().T


def directed(model, clicks, shown, target):
    """B and A: what users gather over, and what gathers from them."""
    transform = model.transform
    applies = transform is not None and transform.target in (None, target)
    return mixed(clicks, shown, transform.b, transform.a) if applies else (clicks, clicks)


def build(model):
    job = Job(GRAPH, "bundle", 0, 0, torch.device("cpu"), False)
    network = model.network(replace(job, graph=model.transformed(job)))
    network.start_epoch()
    return network, next(iter(Batches(network.interactions.pairs, X.shape, 16, 2, network.random)))


def ranking_loss(scores, batch, kind="bpr"):
    rows, positives = scores[batch.pairs[0]], batch.pairs[1]
    if kind == "softmax":
        return F.cross_entropy(rows, positives)
    return -F.logsigmoid(rows.gather(1, positives[:, None]) - rows.gather(1, batch.negatives)).mean()


def check(network, batch, scores, loss):
    users, targets = network()
    torch.testing.assert_close(users @ targets.T, scores)
    assert_same_values_and_gradients(
        network.loss(batch), loss, list(network.parameters()), atol=1e-4, rtol=1e-4
    )


def hops(to_users, from_users, users, others, layers):
    corners = torch.zeros(len(users), len(users)), torch.zeros(len(others), len(others))
    joined = sym(torch.cat([torch.cat([corners[0], to_users], 1), torch.cat([from_users.T, corners[1]], 1)]))
    return [joined.matrix_power(layer) @ torch.cat([users, others]) for layer in range(layers + 1)]


def test_mfbpr():
    network, batch = build(eb.MFBPR())
    scores = network.users @ network.targets.T
    check(network, batch, scores, ranking_loss(scores, batch))


@pytest.mark.parametrize("transform", [None, "up", "dg", "weighted:0.3,0.8"])
def test_lightgcn(transform):
    network, batch = build(model := eb.LightGCN(layers=3, transform=transform))
    edges = directed(model, X, SHOWN_X, "bundle")
    users, bundles = (sum(hops(*edges, network.users, network.targets, 3)) / 4).split(list(X.shape))
    check(network, batch, users @ bundles.T, ranking_loss(users @ bundles.T, batch))


def test_lightgcl():
    network, batch = build(eb.LightGCL(layers=2, rank=3, temperature=0.5, contrast_weight=0.3))
    left, strengths, right = torch.linalg.svd(sym(X))
    smooth = left[:, :3] * strengths[:3] @ right[:3]
    layers = hops(X, X, network.users, network.targets, 2)
    users, bundles = sum(layers).split(list(X.shape))
    early_users, early_bundles = (layers[0] + layers[1]).split(list(X.shape))

    def contrast(views, main, nodes):
        logits = views[nodes] @ main.T / 0.5
        return (logits.logsumexp(1) - logits.gather(1, nodes[:, None])[:, 0].clamp(-5, 5)).mean()

    anchors = torch.cat([batch.pairs[1], batch.negatives[:, 0]])
    both = contrast(network.users + smooth @ early_bundles, users, batch.pairs[0])
    both = both + contrast(network.targets + smooth.T @ early_users, bundles, anchors)
    check(network, batch, users @ bundles.T, ranking_loss(users @ bundles.T, batch) + 0.3 * both)


def test_low_rank_is_capped_by_the_matrix():
    left, right = low_rank(Adjacency.of(GRAPH, USER_BUNDLE), 99, torch.Generator())
    torch.testing.assert_close(left @ right.T, X)


@pytest.mark.parametrize(
    "model",
    [
        eb.CrossCBR.preset("youshu"),
        eb.CrossCBR(layers=2),
        eb.EBRec.preset("netease"),
        eb.EBRec(),
        eb.EBRec(user_path_weight=0),
        eb.EBRec(contrast_weight=0),
        eb.CrossCBR(layers=2, transform="dg"),
        eb.CrossCBR(hide_batch=True, transform="up"),
        eb.EBRec(layers=2, transform="weighted:0.3,0.8"),
        eb.EBRec(transform=eb.transforms.DirectedImpressions(target="item")),
        eb.EBRec(transform=eb.transforms.DirectedImpressions(target="bundle")),
    ],
)
def test_crosscbr_and_ebrec(model):
    network, batch = build(model)

    def encode(to_users, from_users, others):
        first, *later = hops(to_users, from_users, network.users, others, model.layers)
        return (first + sum(map(F.normalize, later))).split(list(to_users.shape))

    def views(y_in, y_out, x_in, x_out, z, visible):
        item_users, items = encode(y_in, y_out, network.items)
        bundle_users, bundles = encode(x_in * visible, x_out * visible, network.targets)
        pooled = row_mean(z) @ items
        if isinstance(model, eb.EBRec):
            through_users = row_mean((X * visible).T) @ row_mean(Y + PSEUDO) @ items
            pooled = model.item_path_weight * pooled + model.user_path_weight * through_users
        return item_users @ pooled.T + bundle_users @ bundles.T, (item_users, bundle_users), (pooled, bundles)

    visible = torch.ones_like(X)
    visible[tuple(batch.pairs)] = not model.hide_batch
    dropped = [edges @ torch.eye(edges.shape[1]) for edges in network.dropped]
    scores, users, bundles = views(*dropped, visible)
    contrast = sum(
        nce(one[nodes], other[nodes], model.temperature)
        for (one, other), nodes in zip((users, bundles), batch.pairs, strict=True)
    )
    loss = ranking_loss(scores, batch, model.loss) + model.contrast_weight * contrast / 2
    intact = *directed(model, Y, SHOWN_Y, "item"), *directed(model, X, SHOWN_X, "bundle"), Z
    check(network, batch, views(*intact, 1)[0], loss)


def test_each_direction_has_its_own_dropout_drawn_each_epoch():
    network, _ = build(eb.CrossCBR(user_item_dropout=0.5, user_bundle_dropout=0, bundle_item_dropout=0.9))
    first = network.dropped
    network.start_epoch()
    assert [edges.weight.mean().item() for edges in first] == pytest.approx([0.5, 0.5, 1, 1, 0.1], abs=0.15)
    assert not torch.equal(first.items_to_users.weight, first.users_to_items.weight)
    assert not torch.equal(first.items_to_users.weight, network.dropped.items_to_users.weight)


def test_a_hidden_batch_is_a_small_part_of_the_pairs():
    assert eb.EBRec(batch_size=2048).pairs_per_step(800) == 100
    assert eb.EBRec(batch_size=2048, hide_batch=False).pairs_per_step(800) == 2048
