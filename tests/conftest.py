import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

import ebrec_pyg as eb

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def planted():
    return eb.random_split(eb.datasets.synthetic(users=200, items=300, bundles=120, tastes=8))


@pytest.fixture
def tables():
    """Ann and Bo like jazz, Cy and Di rock. Ed has no bundle, and nobody took "new"."""

    def table(columns, text):
        return pd.DataFrame([pair.split(":") for pair in text.split()], columns=columns)

    return {
        "user_bundle": table(["user", "bundle"], "ann:bop ann:cool bo:bop cy:punk cy:ska di:punk di:bop"),
        "user_item": table(["user", "item"], "ann:sax bo:sax bo:horn cy:drum di:bass ed:drum"),
        "bundle_item": table(
            ["bundle", "item"],
            "bop:sax bop:keys cool:horn cool:keys punk:drum punk:amp ska:bass ska:amp new:amp",
        ),
    }


@pytest.fixture
def folder(tables, tmp_path):
    path = tmp_path / "tables"
    path.mkdir()
    for name, frame in tables.items():
        frame.to_csv(path / f"{name}.csv", index=False)
    return path


@pytest.fixture(scope="session")
def real_data():
    def find(name):
        root = os.environ.get("EBREC_DATA")
        if not root or not Path(root, name).is_dir():
            pytest.skip(f"set EBREC_DATA to a folder that holds {name}")
        return Path(root, name)

    return find
