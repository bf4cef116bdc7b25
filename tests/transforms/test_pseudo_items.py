import pandas as pd
import pytest
import torch

import ebrec_pyg as eb
from ebrec_pyg.data.frames import to_frame
from ebrec_pyg.data.schema import PSEUDO_ITEM, USER_ITEM
from ebrec_pyg.errors import NotFittedError
from ebrec_pyg.transforms import PseudoItems
from tests.dense import matrix


def test_adds_the_best_new_items_and_leaves_its_inputs_alone(tables):
    graph, generator = eb.from_frames(**tables), eb.Popularity()
    pseudo = to_frame(PseudoItems(generator, k=1)(graph), PSEUDO_ITEM)
    assert pseudo["item"].tolist() == ["drum", "drum", "sax", "drum", "sax"]
    assert PSEUDO_ITEM not in graph.edge_types
    with pytest.raises(NotFittedError):
        generator.recommend()


def test_any_object_that_ranks_items_will_do_and_sees_no_bundles(tables):
    class Amps:
        def fit(self, graph, **_):
            assert graph.edge_types == [USER_ITEM]

        def recommend(self, users, k):
            return pd.DataFrame({"user": users, "item": "amp"})

    enhanced = PseudoItems(Amps(), users=torch.tensor([1]))(eb.from_frames(**tables))
    assert to_frame(enhanced, PSEUDO_ITEM).to_numpy().tolist() == [["bo", "amp"]]


@pytest.mark.parametrize(
    "generator", [eb.MFBPR(target="item"), eb.LightGCL(epochs=10)], ids=["MFBPR", "LightGCL"]
)
def test_a_fitted_generator_finds_the_planted_tastes(planted, generator):
    graph = PseudoItems(generator, k=5)(planted.train)
    users, items = graph[PSEUDO_ITEM].edge_index.numpy()
    assert len(users) == 5 * 200
    assert not (matrix(graph, PSEUDO_ITEM) * matrix(graph, USER_ITEM)).any()
    assert (graph["user"].taste[users] == graph["item"].taste[items]).any(1).mean() > 0.5  # Chance is 0.25.


def test_a_walk_predicts_only_what_it_reaches():
    used = pd.DataFrame(
        [(user, user // 3 * 5 + (user + step) % 5) for user in range(30) for step in range(3)]
    )
    graph = eb.from_frames(user_item=used.set_axis(["user", "item"], axis="columns"))
    users, items = eb.transforms.PseudoItems(eb.RP3beta(), k=10)(graph)["user", "may_like", "item"].edge_index
    assert len(users)
    assert (users // 3 == items // 5).all()


@pytest.mark.parametrize("with_ids", [True, False])
def test_of_very_many_items_only_the_most_used_are_predicted(tables, monkeypatch, with_ids):
    monkeypatch.setattr(eb.transforms.pseudo_items, "_CANDIDATES", 2)
    graph = eb.from_frames(**tables)
    names = graph["item"].ids
    if not with_ids:
        del graph["item"].ids
    users, items = PseudoItems(eb.Popularity(), k=3)(graph)[PSEUDO_ITEM].edge_index.numpy()
    # Di has only a rare item, which tells the generator nothing.
    assert list(zip(graph["user"].ids[users], names[items], strict=True)) == [
        ("ann", "drum"),
        ("bo", "drum"),
        ("cy", "sax"),
        ("ed", "sax"),
    ]
