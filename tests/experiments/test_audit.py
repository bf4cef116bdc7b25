from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames


def with_bundles_logged_as_items(seed=0, users=100):
    """The first `users` of 100 have every item of the bundles that they took."""
    frames = to_frames(eb.datasets.synthetic(100, 600, 80, seed=seed))
    logged = frames["user_bundle"].query(f"user < {users}").merge(frames["bundle_item"])
    return frames | {"user_item": pd.concat([frames["user_item"], logged[["user", "item"]]])}


def test_counts_of_a_folder(folder):
    with (folder / "user_item.csv").open("a") as file:
        file.write("bo,sax\nbo,sax\n")
    (folder / "valid.csv").write_text("user,bundle\nbo,cool\n")
    (folder / "test.csv").write_text("user,bundle\nbo,cool\ned,new\ned,new\nann,bop\ndi,ska\n")
    facts = eb.audit(folder)
    assert facts.nodes.to_dict() == {"user": 5, "item": 6, "bundle": 5}
    assert facts.tables.to_numpy().tolist() == [[7, 0], [6, 2], [9, 0]]
    assert facts.degrees.loc["user_bundle", "per user"].tolist() == [1.4, 2, 2, 1]
    assert facts.degrees.loc["user_bundle", "per bundle"].tolist() == [1.4, 1, 3, 1]
    assert facts.parts.loc["test"].to_dict() == {
        "pairs": 4,
        "repeats": 1,
        "users": 4,
        "in_train": 1,
        "in_valid": 1,
        "cold_users": 1,
        "cold_bundles": 1,
    }
    assert facts.leak.overlap == (0.5 + 0 + 0.5 + 0.5) / 4
    assert "1 of 4 test pairs are also in train. 1 of 4 test pairs are also in valid." in str(facts)


def test_repeats_in_crosscbr_layout(tmp_path):
    files = {
        "x_data_size": "2 3 2",
        "user_bundle_train": "0\t0\r\n\r\n0\t0\r\n1\t1",
        "user_bundle_test": "0\t1",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.txt").write_text(text)
    facts = eb.audit(tmp_path)
    assert facts.tables.to_dict("index") == {"user_bundle": {"pairs": 2, "repeats": 1}}
    assert facts.finding.startswith("No leak test")


@settings(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from([25, 100]))
def test_a_planted_leak_is_found_and_random_split_closes_it(seed, users):
    graph = eb.from_frames(**with_bundles_logged_as_items(seed, users))
    assert eb.audit(graph).leaks
    assert not eb.audit(eb.random_split(graph)).leaks
    assert not eb.audit(eb.from_frames(**with_bundles_logged_as_items(seed, users=0))).leaks


def test_a_leaking_split_in_any_row_order_and_compare_warns_of_it():
    frames = with_bundles_logged_as_items()
    test = frames["user_bundle"].iloc[::5]
    train = eb.from_frames(**frames | {"user_bundle": frames["user_bundle"].drop(test.index)})
    split = eb.Split(train, test.iloc[:0], test, train)
    leak = eb.audit(split).leak
    assert (leak.overlap, leak.lookup) == pytest.approx((1, 1))
    assert vars(eb.audit(replace(split, test=test.iloc[::-1].astype(str))).leak) == pytest.approx(vars(leak))
    with pytest.warns(eb.errors.DataWarning, match="^Leak: "):
        assert eb.compare("popularity", split, seeds=1).table.loc["OverlapLookup", "recall@20"] == 1


def test_items_and_impressions_alone(tables, tmp_path):
    tables["user_item"].assign(clicked=[1, 1, 1, 1, 0, 0]).to_csv(tmp_path / "impressions.csv", index=False)
    facts = eb.audit(tmp_path)
    assert facts.tables["pairs"].to_dict() == {"user_item": 4, "impressions": 6}
    assert facts.leak is None
    assert "cold_items" in eb.audit(eb.random_split(eb.read_graph(tmp_path), valid=0)).parts


def test_bad_input(tables):
    with pytest.raises(eb.InputError, match="got a DataFrame"):
        eb.audit(tables["user_item"])


@pytest.mark.parametrize(("name", "leaks"), [("MealRecPlusL", True), ("Youshu", False)])
def test_real_data(real_data, name, leaks):
    facts = eb.audit(real_data(name))
    assert facts.leaks == leaks
    assert facts.leak.lookup > 0.9 if leaks else facts.leak.lookup < facts.leak.popularity
