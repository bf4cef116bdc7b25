"""Known figures on the real Youshu split."""

import pytest

import ebrec_pyg as eb


@pytest.fixture(scope="module")
def youshu(real_data):
    return eb.read_split(real_data("Youshu"))


def test_popularity_has_its_known_figures(youshu):
    metrics = eb.evaluate(eb.Popularity().fit(youshu.train), youshu.test, metrics=["recall", "ndcg"])
    assert metrics == pytest.approx({"recall@20": 0.2032, "ndcg@20": 0.1140}, abs=2e-4)


def test_default_ebrec_reaches_its_paper(youshu):
    metrics = eb.evaluate(eb.EBRec().fit(youshu.train, youshu.valid, progress=False), youshu.test)
    assert metrics["recall@20"] >= 0.2858
    assert metrics["ndcg@20"] >= 0.1701
