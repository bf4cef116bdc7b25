"""The baselines' scores, losses and gradients against their formulas on dense matrices."""

import pytest
import torch
import torch.nn.functional as F

import ebrec_pyg as eb
from ebrec_pyg.data.schema import PSEUDO_ITEM, USER_ITEM
from ebrec_pyg.models.ultragcn import closest_targets
from ebrec_pyg.nn import Adjacency
from tests.dense import assert_same_values_and_gradients, matrix, nce, row_mean, sym
from tests.models.test_formulas import X, Y, Z, build, check, hops, ranking_loss


def replay(network):
    """A generator that makes the draws that the network is about to make."""
    return torch.Generator().set_state(network.random.get_state())


def randomise(network):
    """Zero biases and tiny tables would hide a wrong formula."""
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.4, generator=network.random)


def side_batch(network, batch):
    state = network.random.get_state()
    side = network.item_task.draw(batch)
    network.random.set_state(state)
    return side


def check_mlp(model, network, batch, scores, loss):
    torch.testing.assert_close(model.scores(*network())(torch.arange(len(X))), scores)
    assert_same_values_and_gradients(
        network.loss(batch), loss, list(network.parameters()), atol=1e-4, rtol=1e-4
    )


def every_pair(users, others):
    others = others.expand(len(users), -1, -1)
    return torch.cat([users[:, None].expand(-1, others.size(1), -1), others], dim=2)


def looped(relation, corner):
    top = torch.cat([torch.eye(len(relation)), relation], dim=1)
    return sym(torch.cat([top, torch.cat([relation.T, corner], dim=1)]))


OVERLAP = looped(X, F.normalize(Z) @ F.normalize(Z).T)


def test_sgl():
    network, batch = build(eb.SGL(layers=2, edge_dropout=0.3, temperature=0.5, contrast_weight=0.3))

    def encode(edges):
        return (sum(hops(edges, edges, network.users, network.targets, 2)) / 3).split(list(X.shape))

    first, second = (view @ torch.eye(X.size(1)) for view in network.views)
    assert not torch.equal(first, second)
    contrast = sum(
        F.cross_entropy(F.normalize(one[nodes]) @ F.normalize(other).T / 0.5, nodes)
        for one, other, nodes in zip(encode(first), encode(second), batch.pairs, strict=True)
    )
    users, bundles = encode(X)
    check(network, batch, users @ bundles.T, ranking_loss(users @ bundles.T, batch) + 0.3 * contrast)


def omega(interactions):
    together = interactions.T @ interactions
    degrees = together.sum(1)
    return (together * ((degrees + 1).sqrt() / degrees)[:, None] / (degrees + 1).sqrt()).nan_to_num()


def test_ultragcn():
    model = eb.UltraGCN(negatives=5, negative_weight=3, plain_weight=0.2, neighbors=99, neighbor_weight=0.7)
    network, batch = build(model)
    randomise(network)
    drawn = torch.randint(X.size(1), (5,), generator=replay(network))
    scores, (users, bundles) = network.users @ network.targets.T, batch.pairs
    by_user = X.sum(1, keepdim=True)
    weight = 0.2 + (by_user + 1).sqrt() / by_user / (X.sum(0) + 1).sqrt()
    positive = -(weight * F.logsigmoid(scores))[users, bundles]
    negative = -(weight * F.logsigmoid(-scores))[users][:, drawn].mean(1)
    neighbors = -(omega(X)[bundles] * F.logsigmoid(scores[users])).sum(1)
    check(network, batch, scores, (positive + 3 * negative + 0.7 * neighbors).mean())


def test_ultragcn_keeps_the_closest_targets(planted):
    weights, positions = closest_targets(Adjacency.of(planted.train, USER_ITEM), 4)
    expected = omega(matrix(planted.train, USER_ITEM))
    torch.testing.assert_close(weights.sort(descending=True).values, expected.topk(4).values)
    torch.testing.assert_close(weights, expected.gather(1, positions) * (weights > 0))


def test_ultragcn_generates_pseudo_items_of_the_users_taste(planted):
    graph = eb.transforms.PseudoItems(eb.UltraGCN(), k=5)(planted.train)
    users, items = graph[PSEUDO_ITEM].edge_index.numpy()
    assert (graph["user"].taste[users] == graph["item"].taste[items]).any(1).mean() > 0.5  # Chance is 0.23.
    assert len(eb.EBRec(generator=eb.UltraGCN(epochs=1), epochs=1).fit(planted.train).recommend([0])) == 10


def test_dam():
    model = eb.DAM(dim=6, dropout=0, item_weight=0.4)
    network, batch = build(model)
    randomise(network)
    logits = (network.users @ network.keys.T)[:, None] + Z.log()
    bundles = network.targets + logits.softmax(2) @ network.items

    def mlp(others, head):
        return head(network.second(network.first(every_pair(network.users, others)).relu()).relu())[..., 0]

    scores = mlp(bundles, network.head)
    items = ranking_loss(mlp(network.items, network.item_head), side_batch(network, batch))
    check_mlp(model, network, batch, scores, ranking_loss(scores, batch) + 0.4 * items)


def test_bundlenet():
    model = eb.BundleNet(dim=6, hidden=5, item_weight=0.4)
    network, batch = build(model)
    randomise(network)

    def encode(x, y):
        nodes, layers = (network.users, network.targets, network.items), []
        relations = [{1: x, 2: y}, {0: x.T, 2: Z}, {0: y.T, 1: Z.T}]
        for linears in network.linears:
            layer = []
            for own, linear, heard in zip(nodes, linears, relations, strict=True):
                loop, *weights = linear.weight.chunk(3, dim=1)
                messages = (
                    row_mean(edges) @ nodes[source] @ weight.T
                    for (source, edges), weight in zip(heard.items(), weights, strict=True)
                )
                layer.append((own @ loop.T + linear.bias + sum(messages)).relu())
            layers.append(nodes := layer)
        return [torch.cat(parts, dim=1) for parts in zip(*layers, strict=True)]

    def mlp(users, others, part):
        weight = torch.cat([part.for_users.weight, part.for_targets.weight], dim=1)
        return part.head(F.linear(every_pair(users, others), weight, part.for_users.bias).relu())[..., 0]

    side, x, y = side_batch(network, batch), X.clone(), Y.clone()
    x[tuple(batch.pairs)] = y[tuple(side.pairs)] = 0
    users, bundles, items = encode(x, y)
    loss = ranking_loss(mlp(users, bundles, network.bundle_mlp), batch)
    loss = loss + 0.4 * ranking_loss(mlp(users, items, network.item_mlp), side)
    check_mlp(model, network, batch, mlp(*encode(X, Y)[:2], network.bundle_mlp), loss)


def test_bgcn():
    network, batch = build(eb.BGCN(dim=6, dropout=0))
    randomise(network)

    def encode(graph, others, level):
        outputs = [hop := torch.cat([network.users, others])]
        for linear in level.linears:
            hop = torch.cat([F.leaky_relu(linear(graph @ hop)), hop], dim=1)
            outputs.append(F.normalize(hop))
        return torch.cat(outputs, dim=1).split([len(X), len(others)])

    item_users, items = encode(looped(Y, torch.eye(Y.size(1))), network.items, network.item_level)
    bundle_users, bundles = encode(OVERLAP, network.targets, network.bundle_level)
    scores = item_users @ F.normalize(row_mean(Z) @ items).T + bundle_users @ bundles.T
    check(network, batch, scores, ranking_loss(scores, batch))


@pytest.mark.parametrize(("settings", "stages"), [({}, 2), ({"hard_share": 0}, 1), ({"loss": "softmax"}, 1)])
def test_bgcn_has_a_stage_of_hard_negatives(planted, settings, stages):
    history = eb.BGCN(epochs=2, **settings).fit(planted.train, planted.valid).history
    assert history["epoch"].tolist() == [1, 2, 3, 4][: 2 * stages]
    assert ("stage" in history) == (stages == 2)


@pytest.mark.parametrize(("layers", "iterations"), [(1, 1), (3, 2)])
def test_midgn(layers, iterations):
    network, batch = build(
        eb.MIDGN(dim=12, intents=3, layers=layers, iterations=iterations, contrast_weight=0.3)
    )

    def route(heads, edges):
        heads, items = torch.stack(heads.chunk(3, dim=1)), network.items.expand(3, -1, -1)
        logits, outputs = torch.ones(3, *edges.shape), [heads]
        for _ in range(layers):
            for _ in range(iterations):
                weights = torch.stack([sym(share * edges) for share in logits.softmax(0)])
                routed = heads + weights @ items, items + weights.mT @ heads
                logits = logits + F.normalize(routed[0], dim=2) @ F.normalize(items, dim=2).tanh().mT
            heads, items = routed
            outputs.append(heads)
        return torch.cat(list(torch.stack(outputs).mean(0)), dim=1)

    routed = torch.cat([route(network.users, Y), route(network.targets, Z)])
    crossed = OVERLAP @ routed
    users, bundles = torch.cat([routed, crossed], dim=1).split(list(X.shape))
    contrast = [
        F.cross_entropy(routed[node].view(3, 4) @ crossed[node].view(3, 4).T, torch.arange(3))
        for node in torch.cat([batch.pairs[0], len(X) + batch.pairs[1]])
    ]
    loss = ranking_loss(users @ bundles.T, batch) + 0.3 * torch.stack(contrast).mean()
    check(network, batch, users @ bundles.T, loss)


def test_midgn_needs_equal_chunks():
    with pytest.raises(eb.InputError, match="dim=64 must be a multiple of intents=5"):
        eb.MIDGN(intents=5)


def test_multicbr():
    model = eb.MultiCBR(noise=(0.3, 0.2, 0.1), user_item_hops=(0.4, 0.6), contrast_weight=0.3)
    network, batch = build(model)
    network.directions = network.directions[:1].expand_as(network.directions)  # Every window is the same.

    def views(on_x, on_y, on_z):
        def noisy(vectors, length):
            return vectors + length * vectors.sign() * network.directions[0]

        def encode(edges, rows, columns, weights, length):
            hop = torch.cat([rows, columns])
            total = weights[0] * hop
            for weight in weights[1:]:
                hop = noisy(hops(edges, edges, *hop.split(list(edges.shape)), 1)[1], length)
                total = total + weight * F.normalize(hop)
            return total.split(list(edges.shape))

        x_users, x_bundles = encode(X, network.users, network.targets, model.user_bundle_hops, on_x)
        y_users, y_items = encode(Y, network.users, network.items, model.user_item_hops, on_y)
        z_bundles, z_items = encode(Z, network.targets, network.items, model.bundle_item_hops, on_z)
        users = torch.stack([x_users, y_users, noisy(row_mean(Y) @ z_items, on_y)], dim=2)
        bundles = torch.stack([x_bundles, noisy(row_mean(Z) @ y_items, on_z), z_bundles], dim=2)
        return users @ torch.tensor(model.view_weights), bundles @ torch.tensor(model.view_weights)

    users, bundles = views(*model.noise)
    contrast = sum(
        nce(vectors[nodes], vectors[nodes], model.temperature)
        for vectors, nodes in zip((users, bundles), batch.pairs, strict=True)
    )
    loss = ranking_loss(users @ bundles.T, batch) + 0.3 * contrast / 2
    users, bundles = views(0, 0, 0)
    check(network, batch, users @ bundles.T, loss)


def test_multicbr_noise_is_new_each_time_and_has_its_length():
    network, _ = build(eb.MultiCBR())
    first, second = (network.noisy(network.users, 0.2) - network.users for _ in range(2))
    torch.testing.assert_close(first.norm(dim=1), torch.full([len(X)], 0.2))
    assert not torch.allclose(first, second, atol=1e-3)


@pytest.mark.parametrize("kind", [eb.BGCN, eb.DAM])
def test_dropout_changes_the_loss_and_not_the_scores(kind):
    (network, batch), (plain, _) = build(kind(dropout=0.5)), build(kind(dropout=0))
    torch.testing.assert_close(network(), plain())
    assert network.loss(batch) != plain.loss(batch)


@pytest.mark.parametrize("kind", [eb.DAM, eb.BundleNet])
def test_the_item_task_is_left_out_where_users_have_every_item(kind, tables):
    tables["user_item"]["item"] = tables["bundle_item"]["item"] = "sax"
    assert len(kind(epochs=1).fit(eb.from_frames(**tables)).recommend(["ann"])) == 3


@pytest.mark.parametrize("kind", [eb.SGL, eb.UltraGCN, eb.DAM, eb.BundleNet, eb.BGCN, eb.MIDGN, eb.MultiCBR])
@pytest.mark.parametrize("end", [0, -1])
def test_the_preset_fits_at_both_ends_of_the_search_space(kind, end, tables):
    corner = {
        name: ([values.low, values.high] if isinstance(values, eb.Range) else values)[end]
        for name, values in kind.search_space.items()
    }
    model = kind.preset("youshu", epochs=1, **corner).fit(eb.from_frames(**tables))
    assert len(model.recommend(["ann"])) == 3


@pytest.mark.parametrize(("name", "noise"), [("netease", (0, 0, 0.2)), ("ifashion", (0.05, 0, 0.15))])
def test_multicbr_has_its_authors_presets(name, noise, tables):
    model = eb.MultiCBR.preset(name, epochs=1).fit(eb.from_frames(**tables))
    assert (model.noise, model.lr, model.batch_size) == (noise, 1e-3, 2048)
    assert len(model.recommend(["ann"])) == 3
