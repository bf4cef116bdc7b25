"""Models that an earlier release saved give the answers that they gave then.

Never write the files in `format_1/` again from newer code: they stand for the models that users have.
"""

from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import ebrec_pyg as eb

FOLDER = Path(__file__).parent / "format_1"
HISTORIES = {
    "blend": {
        "user_bundle": pd.DataFrame({"user": ["x", "x", "y"], "bundle": ["b1", "new1", "b7"]}),
        "user_item": pd.DataFrame({"user": ["x", "z", "z"], "item": ["i3", "i5", "i20"]}),
    },
    "walk": {"user_bundle": pd.DataFrame({"user": [1, 1, 2], "bundle": [10, 40, 70]})},
}
PAIRS = {"blend": [("u0", "b3"), ("u5", "new1")], "walk": [(10**12, 220), (10**12 + 5, 80)]}
CALLS = {
    "recommend": lambda model, name: model.recommend(k=4),
    "recommend_for": lambda model, name: model.recommend_for(**HISTORIES[name], k=4),
    "similar": lambda model, name: model.similar(PAIRS[name][0][1], k=4),
    "explain": lambda model, name: (
        pd.concat([model.explain(*pair) for pair in PAIRS[name]])
        .query("abs(contribution) > 1e-4")
        .fillna({"via_type": "-", "via": "-"})
        .astype({"via_type": str, "via": str})
        .sort_values(["user", "reason", "via_type", "via"], ignore_index=True)
    ),
}


@pytest.fixture(scope="module", params=["blend", "walk"])
def name(request):
    """A `Blend` with text ids and added bundles, and `RP3beta` with integer ids and a transform."""
    return request.param


@pytest.fixture(scope="module", params=["as released", "saved again"])
def model(request, name, tmp_path_factory):
    if request.param == "as released":
        return eb.load(FOLDER / name)
    folder = tmp_path_factory.mktemp(name)
    eb.load(FOLDER / name).save(folder)
    return eb.load(folder)


@pytest.mark.parametrize("call", CALLS)
def test_the_answers_are_the_same(model, name, call):
    expected = pd.read_csv(FOLDER / f"{name}_{call}.csv", dtype={"via": str})
    assert_frame_equal(CALLS[call](model, name), expected, check_dtype=False, atol=1e-4)


def test_the_settings_are_kept():
    blend, walk = eb.load(FOLDER / "blend"), eb.load(FOLDER / "walk")
    assert (type(blend), blend.dim, blend.epochs) == (eb.Blend, 4, 6)
    assert set(blend.history["part"]) == {"InductiveEBRec", "EBRec"}
    assert (type(walk), walk.beta, walk.neighbors) == (eb.RP3beta, 0.4, 8)
    assert isinstance(walk.transform, eb.transforms.DirectedImpressions)
