import pandas as pd
import pytest
import torch

import ebrec_pyg as eb
from tests.dense import graph_of

# The items have 4, 2, 1, 1 and 0 of the 8 interactions: 1, 2, 3 and 3 bits of surprise, and none.
CLICKS = [[1, 1, 0, 0, 0], [1, 1, 0, 0, 0], [1, 0, 1, 0, 0], [1, 0, 0, 1, 0]]
HELD_OUT = pd.DataFrame({"user": [0, 0, 2], "item": [2, 4, 4]})


def evaluate(k, scores=lambda users: -torch.arange(5.0).expand(len(users), 5), **options):
    """In full, user 0's list is 2, 3, 4 and user 2's is 1, 3, 4."""
    return eb.evaluate(scores, HELD_OUT, k, graph=graph_of(CLICKS, CLICKS), **options)


@pytest.mark.parametrize(
    ("k", "options", "precision", "coverage", "gini", "novelty"),
    [
        (1, {}, 1 / 2, 2 / 5, 2 * (2 + 1) / (6 * 2), (3 + 2) / 2),
        (2, {}, 1 / 4, 3 / 5, 2 * (3 + 2 + 2) / (6 * 4), (6 + 5) / 4),
        (10, {}, 3 / 20, 4 / 5, 2 * (4 + 3 + 4 + 2) / (6 * 6), (6 + 5) / 20),
        (5, {"exclude_seen": False}, 3 / 10, 1, 1, 9 / 5),
        (2, {"allow": [1]}, 0, 1 / 5, 2 / 6, 2 / 4),
        (2, {"allow": []}, 0, 0, 0, 0),
    ],
)
def test_known_values(k, options, precision, coverage, gini, novelty):
    values = evaluate([k, 4], **options)
    found = [values[f"{name}@{k}"] for name in ("precision", "coverage", "gini", "novelty")]
    assert found == pytest.approx([precision, coverage, gini, novelty])


def test_only_some_have_a_value_for_each_user():
    frame = evaluate(2, per_user=True)
    assert list(frame.columns) == ["recall@2", "ndcg@2", "precision@2", "novelty@2"]
    assert frame["novelty@2"].to_dict() == {0: 3, 2: 2.5}
