import platform

import numpy as np
import psutil
import pytest
import torch

import ebrec_pyg as eb
from ebrec_pyg import limits
from ebrec_pyg.models.heap import heap_gap

CPU = torch.device("cpu")


@pytest.fixture
def container(monkeypatch, tmp_path):
    """Sets the limit to what the process holds and so many bytes more."""
    file = tmp_path / "memory.max"
    (tmp_path / "membership").write_text("0::/\n")
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    return lambda spare: file.write_text(f"{psutil.Process().memory_info().rss + spare}\n")


def test_room_is_the_lower_of_the_machine_and_its_container(container, tmp_path):
    container(10**8)
    assert limits.room(CPU) == pytest.approx(10**8, rel=0.1)
    (tmp_path / "memory.max").write_text("max\n")
    assert 10**9 < limits.room(CPU) < psutil.virtual_memory().total


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/job/step\n", "job/memory.max"),
        ("5:cpu:/other\n4:memory:/job/step\n", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_jobs_limit_holds_for_the_groups_below_it(container, tmp_path, membership, file):
    container(10**8)
    (tmp_path / "membership").write_text(membership)
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / "memory.max").rename(tmp_path / file)
    assert limits.room(CPU) == pytest.approx(10**8, rel=0.1)


@pytest.mark.parametrize(
    "model", [eb.MFBPR(dim=10**10), eb.Blend(dim=10**10), eb.LightGCN(negatives=10**11)], ids=repr
)
def test_a_fit_that_cannot_fit_is_refused_with_what_to_change(model, planted):
    with pytest.raises(eb.InputError, match=r"needs about [\d,.]+ GB.*dim, negatives"):
        model.fit(planted.train)


def test_a_light_model_is_let_into_room_that_a_heavy_one_is_refused(planted, monkeypatch):
    dim, nodes = 2**13, 200 + 120
    monkeypatch.setattr(limits, "room", lambda device: 10 * 4 * dim * nodes)
    eb.MFBPR(dim=dim, epochs=1).fit(planted.train, valid=0)
    monkeypatch.setattr(limits, "room", lambda device: 15 * 4 * dim * nodes)
    with pytest.raises(eb.InputError, match="Fitting SGL"):
        eb.SGL(dim=dim, epochs=1).fit(planted.train, valid=0)


def test_lists_that_cannot_fit_are_refused_and_blocks_still_serve(container):
    split = eb.random_split(eb.datasets.synthetic(users=4000, items=10, bundles=1000))
    model = eb.Popularity().fit(split.train)
    container(10**8)
    with pytest.raises(eb.InputError, match=r"4,000,000 recommendations.*recommend_in_blocks"):
        model.recommend(k=10**6)
    with pytest.raises(eb.InputError, match="Lower k"):
        eb.evaluate(model, split.test, k=1000)
    assert next(model.recommend_in_blocks(k=10**6, exclude_seen=False))["rank"].max() == 1000
    assert len(model.recommend(k=10**6, allow=[1, 2, 3], exclude_seen=False)) == 3 * 4000


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_heap_gap_keeps_a_large_temporary_until_it_closes():
    resource = pytest.importorskip("resource")

    def held():
        return psutil.Process().memory_info().rss

    size = 2**27
    with heap_gap(4 * size):
        np.ones(size, np.uint8)
        during, faults = held(), resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        np.ones(size, np.uint8)
        assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults < size // 2**21 / 2
    assert held() < during - size / 2


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_work_goes_on_without_a_gap_where_the_address_space_is_limited():
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29, before[1]))
    try:
        with heap_gap(2**36):
            assert np.ones(2**27, np.uint8).all()
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
