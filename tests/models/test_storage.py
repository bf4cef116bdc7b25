import json
from pathlib import Path

import pytest

import ebrec_pyg as eb


@pytest.fixture
def model(tables):
    return eb.MFBPR(epochs=1).fit(eb.from_frames(**tables), seed=5)


@pytest.fixture
def saved(tables, tmp_path):
    eb.Popularity().fit(eb.from_frames(**tables)).save(tmp_path / "model")
    return tmp_path / "model"


def test_the_manifest_says_how_the_model_was_made(model, tmp_path):
    model.save(tmp_path)
    manifest = json.loads((tmp_path / "model.json").read_text())
    assert (manifest["format"], manifest["model"], manifest["seed"]) == (1, "MFBPR", 5)
    assert manifest["settings"]["epochs"] == 1
    assert manifest["versions"]["ebrec_pyg"] == eb.__version__
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".parquet", ".safetensors"}


def test_replaces_a_model_and_keeps_other_files(model, saved):
    (saved / "notes.txt").write_text("mine")
    model.save(saved)
    assert isinstance(eb.load(saved), eb.MFBPR)
    assert len(list(saved.iterdir())) == 6
    assert (saved / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["notes.txt", "model.json"])
def test_never_replaces_anything_else(model, tmp_path, name):
    (tmp_path / name).write_text('{"format": 1}')
    for place in (tmp_path, tmp_path / name):
        with pytest.raises(eb.InputError, match="Not overwriting"):
            model.save(place)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"format": 1}']


@pytest.mark.parametrize("moves", range(5))
def test_a_save_that_stops_at_any_point_leaves_the_old_model(model, saved, monkeypatch, moves):
    replace, allowed = Path.replace, iter(range(moves))

    def fail_soon(source, destination):
        if next(allowed, None) is None:
            raise OSError("disk full")
        replace(source, destination)

    monkeypatch.setattr(Path, "replace", fail_soon)
    for place in (saved, saved.parent / "new"):
        with pytest.raises(OSError, match="disk full"):
            model.save(place)
    assert isinstance(eb.load(saved), eb.Popularity)
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("pattern", ["model.json", "tensors-*", "users-*", "targets-*", "history-*"])
def test_damage_is_named(saved, pattern):
    (file,) = saved.glob(pattern)
    file.write_bytes(file.read_bytes()[:-3] + b"xyz")
    with pytest.raises(eb.InputError, match=f"damaged.*{file.name}|{file.name} is damaged"):
        eb.load(saved)
    file.unlink()
    with pytest.raises(eb.InputError, match=file.name):
        eb.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "format 2.*upgrade"),
        ({"model": "Oracle"}, "no model 'Oracle'"),
        ({"target": "user"}, "damaged.*target"),
    ],
)
def test_a_manifest_that_does_not_fit(saved, change, message):
    manifest = saved / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(eb.InputError, match=message):
        eb.load(saved)
