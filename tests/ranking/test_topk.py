import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.ranking import top_k

score = st.sampled_from([-torch.inf, -1.5, -0.0, 0.0, 2.0]) | st.floats(width=32, allow_nan=False)


@given(st.lists(score, min_size=1, max_size=200), st.integers(1, 12))
def test_equals_a_stable_sort(row, k):
    values, columns = top_k(torch.tensor([row]), k)
    expected = sorted(range(len(row)), key=lambda column: -row[column])[:k]
    assert values[0].tolist() == [row[column] for column in expected]
    assert columns[0].tolist() == [-1 if row[column] == -torch.inf else column for column in expected]


def test_many_ties_in_a_wide_matrix():
    scores = torch.randint(-40, 40, (9, 5003), generator=torch.Generator().manual_seed(0)).float()
    assert torch.equal(top_k(scores, 80)[1], scores.argsort(descending=True, stable=True)[:, :80])


@pytest.mark.parametrize("column", [0, 41, 99])
def test_nan_is_refused(column):
    with pytest.raises(eb.InputError, match="NaN"):
        top_k(torch.zeros(1, 100).index_fill(1, torch.tensor(column), torch.nan), 3)
