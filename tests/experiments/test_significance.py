import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebrec_pyg.experiments.significance import against, holm, paired_p


def test_paired_p_has_its_closed_form_for_three_users():
    """With two degrees of freedom, p = 1 - t / sqrt(2 + t^2). Differences 1, 2, 3 have t^2 = 12."""
    ours, theirs = pd.Series({"a": 2, "b": 7, "c": 3}), pd.Series({"c": 0, "a": 1, "b": 5})
    assert paired_p(ours, theirs) == pytest.approx(1 - (12 / 14) ** 0.5)


def test_differences_without_spread():
    values = pd.Series([0.1, 0.2, 0.7])
    assert paired_p(values, values) == 1
    assert paired_p(values + 0.1, values) == 0
    assert np.isnan(paired_p(values[:1], values[:1]))


def test_holm_on_known_values():
    adjusted = holm(pd.Series([0.01, 0.04, np.nan, 0.03, 0.005]))
    assert adjusted.tolist() == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.floats(0.001, 0.999))
def test_holm_rejects_what_the_step_down_procedure_does(p, alpha):
    rejected = []
    for value in sorted(p):
        if value * (len(p) - len(rejected)) > alpha:
            break
        rejected.append(value)
    series = pd.Series(p)
    assert sorted(series[holm(series) <= alpha]) == rejected


def test_equal_models_are_seldom_told_apart():
    random = np.random.default_rng(0)
    tables = [pd.DataFrame(random.random((40, 6)), columns=list("abcdef")) for _ in range(200)]
    assert np.mean([(against(table, "a") < 0.05).any() for table in tables]) < 0.08
