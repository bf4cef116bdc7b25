import json

import pytest
import torch
from pandas.testing import assert_frame_equal
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

import ebrec_pyg as eb
from ebrec_pyg.training import checkpoint
from tests.models.test_contract import TRAINED

GENERATOR = eb.MFBPR(epochs=2, batch_size=1000)


@pytest.fixture(scope="module")
def small():
    return eb.random_split(eb.datasets.synthetic(users=60, items=80, bundles=40, tastes=4))


def build(kind, epochs):
    settings = {"epochs": epochs, "dim": 8, "batch_size": 100, "generator": GENERATOR}
    return kind(**{name: value for name, value in settings.items() if name in kind.model_fields})


def assert_same(one, other):
    assert_frame_equal(one.recommend(k=40), other.recommend(k=40), check_exact=True)
    untimed = (model.history.filter(regex="^(?!.*seconds)") for model in (one, other))
    assert_frame_equal(*untimed, check_exact=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def crash():
    raise MemoryError


@pytest.mark.parametrize("kind", [*TRAINED, eb.Blend])
def test_four_epochs_equal_two_and_two_more(kind, small, tmp_path, at_step):
    steps = at_step()
    straight = build(kind, 4).fit(small.train)
    build(kind, 2).fit(small.train, checkpoint=tmp_path)
    rest = at_step()
    assert_same(build(kind, 4).fit(small.train, checkpoint=tmp_path), straight)
    assert 0 < len(rest) < len(steps)
    before, none = contents(tmp_path), at_step()
    assert_same(build(kind, 4).fit(small.train, checkpoint=tmp_path), straight)
    assert (len(none), contents(tmp_path)) == (0, before)


@pytest.mark.parametrize(
    ("model", "valid"),
    [
        (build(eb.EBRec, 3), 0.1),
        (build(eb.BGCN, 3), 0.1),
        (build(eb.InductiveEBRec, 3), 0.1),
        (eb.CrossCBR(epochs=6, dim=8, averaging=0, batch_size=100), 0),
        (eb.MFBPR(epochs=50, patience=1, batch_size=100, lr=0.3), 0.1),
        (eb.Blend(parts=[build(eb.MFBPR, 4), build(eb.MFBPR, 2), build(eb.EBRec, 2)]), 0.1),
    ],
    ids=["generator", "stages", "choices", "plain", "patience", "parts"],
)
def test_a_fit_that_crashes_again_and_again_ends_as_one_that_does_not(model, valid, small, tmp_path, at_step):
    steps = at_step()
    straight, crashes = model.with_settings().fit(small.train, valid), 0
    for crashes in range(len(steps)):  # noqa: B007
        at_step(max(9, len(steps) // 5), crash)
        try:
            resumed = model.with_settings().fit(small.train, valid, checkpoint=tmp_path)
            break
        except MemoryError:
            continue
    assert crashes
    assert_same(resumed, straight)


@pytest.fixture
def saved(small, tmp_path):
    eb.MFBPR(epochs=2).fit(small.train, small.valid, checkpoint=tmp_path)
    (file,) = tmp_path.iterdir()
    return file


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda split: {"seed": 1}, "differs in seed"),
        (lambda split: {"valid": split.test}, "differs in valid"),
        (lambda split: {"graph": split.train_valid}, "differs in data"),
        (lambda split: {"model": eb.MFBPR(epochs=2, lr=0.5, dim=8)}, "differs in dim, lr"),
        (lambda split: {"model": eb.LightGCN(epochs=2)}, "differs in model"),
        (lambda split: {"model": eb.MFBPR(epochs=1)}, "cannot go back to 1"),
    ],
)
def test_another_fit_is_refused_and_writes_nothing(small, saved, change, message):
    before = contents(saved.parent)
    call = {"model": eb.MFBPR(epochs=2), "graph": small.train, "valid": small.valid} | change(small)
    with pytest.raises(eb.InputError, match=message):
        call.pop("model").fit(**call, checkpoint=saved.parent)
    assert contents(saved.parent) == before


@pytest.mark.parametrize("name", ["users", "further"])
def test_a_network_whose_code_has_changed_is_refused(small, saved, monkeypatch, name):
    def edited(model, job):
        network = eb.models.Network(model, job)
        network.register_parameter(name, network.table(61))
        return network

    monkeypatch.setattr(eb.MFBPR, "network", edited)
    with pytest.raises(eb.InputError, match="code must have changed"):
        eb.MFBPR(epochs=3).fit(small.train, small.valid, checkpoint=saved.parent)


def test_validation_pairs_are_told_apart_as_they_are_read(small, tmp_path):
    def fit(clicked):
        valid = small.valid.assign(clicked=clicked).rename(columns=str.upper)
        eb.MFBPR(epochs=1).fit(small.train, valid, checkpoint=tmp_path)

    fit(True)
    with pytest.raises(eb.InputError, match="differs in valid"):
        fit([place % 2 == 0 for place in range(len(small.valid))])


def test_a_default_that_is_spelled_out_is_the_same_fit(small, saved, at_step):
    steps = at_step()
    eb.MFBPR(epochs=2, prior=1).fit(small.train, small.valid, checkpoint=saved.parent)
    assert not steps


def from_the_future(file):
    with safe_open(file, "pt") as opened:
        record = json.loads(opened.metadata()["ebrec_pyg"]) | {"format": 99}
    save_file({"any": torch.zeros(1)}, file, {"ebrec_pyg": json.dumps(record)})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-9]), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:-9] + b"different"), "checksum"),
        (
            lambda file: file.write_bytes(file.read_bytes().replace(b'epoch\\": 2', b'epoch\\": 3')),
            "checksum",
        ),
        (lambda file: file.write_bytes(b""), "damaged"),
        (
            lambda file: save_file({name: one.clone() for name, one in load_file(file).items()}, file),
            "damaged",
        ),
        (from_the_future, "format 99"),
        (lambda file: file.rename(file.with_name("notes.txt")), "not a checkpoint"),
    ],
)
def test_what_is_damaged_or_foreign_is_refused_and_left_alone(small, saved, damage, message):
    damage(saved)
    before = contents(saved.parent)
    with pytest.raises(eb.InputError, match=message):
        eb.MFBPR(epochs=3).fit(small.train, small.valid, checkpoint=saved.parent)
    assert contents(saved.parent) == before


def test_a_failed_write_leaves_the_earlier_file(small, saved, monkeypatch):
    def full_disk(tensors, path, metadata):
        path.with_name(".tmp1234").write_bytes(b"half")  # safetensors drafts under a name of its own.
        raise SafetensorError("No space left on device")

    before = contents(saved.parent)
    monkeypatch.setattr(checkpoint, "save_file", full_disk)
    with pytest.raises(OSError, match="No space left"):
        eb.MFBPR(epochs=3).fit(small.train, small.valid, checkpoint=saved.parent)
    assert contents(saved.parent) == before


def test_when_writes_are_slow_only_the_first_and_last_epochs_are_written(small, tmp_path, monkeypatch):
    write, written = checkpoint.Checkpoint.write, []

    def noted(self, file, tensors, history):
        written.append(len(history))
        write(self, file, tensors, history)

    monkeypatch.setattr(checkpoint, "_WORK_PER_WRITE", 1e9)
    monkeypatch.setattr(checkpoint.Checkpoint, "write", noted)
    eb.MFBPR(epochs=5).fit(small.train, 0, checkpoint=tmp_path)
    assert written == [1, 5]
