import hashlib
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from pandas.testing import assert_frame_equal

import ebrec_pyg as eb
from ebrec_pyg.models import encoding
from tests.kinds import KINDS, quick

RELEASED = Path(__file__).parent / "format_1"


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
    move, allowed = Path.replace, iter(range(moves))

    def fail_soon(source, destination):
        if next(allowed, None) is None:
            raise OSError("disk full")
        move(source, destination)

    monkeypatch.setattr(Path, "replace", fail_soon)
    for place in (saved, saved.parent / "new"):
        with pytest.raises(OSError, match="disk full"):
            model.save(place)
    assert isinstance(eb.load(saved), eb.Popularity)
    assert list(saved.parent.iterdir()) == [saved]
    assert len(list(saved.iterdir())) == 5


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
        ({"model": "os.system"}, "no model 'os.system'"),
        ({"model": "MFBPR"}, "working MFBPR: 'users' is missing"),
        ({"target": "user"}, "damaged.*target"),
        ({"format": 0}, "damaged.*format"),
        ({"settings": {"depth": 3}}, "saved by ebrec_pyg.*no setting 'depth'.*upgrade"),
        ({"settings": {"self": 3}}, "no setting 'self'"),
        ({"settings": {"transform": {"name": "builtins.eval"}}}, "expected a transform"),
        ({"model": "EBRec", "settings": {"generator": {"settings": 1}}}, "holds its name in 'model'"),
        ({"sha256": {"tensors": "../../elsewhere"}}, "damaged.*tensors"),
    ],
)
def test_a_manifest_that_does_not_fit(saved, change, message):
    manifest = saved / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(eb.InputError, match=message):
        eb.load(saved)


def rewrite_tensors(folder, content):
    """With a checksum to match, as another program that writes the format would."""
    manifest = json.loads((folder / "model.json").read_text())
    manifest["sha256"]["tensors"] = checksum = hashlib.sha256(content).hexdigest()
    (folder / f"tensors-{checksum[:12]}.safetensors").write_bytes(content)
    (folder / "model.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("name", "tensor", "change"),
    [
        ("blend", "seen", None),
        ("blend", "weights/popular", None),
        ("blend", "seen", lambda pairs: pairs + 99),
        ("blend", "seen", lambda pairs: pairs.flatten()),
        ("blend", "cold", lambda mask: mask[1:]),
        ("blend", "parts/01 EBRec/targets", lambda vectors: vectors[1:]),
        ("blend", "parts/01 EBRec/users", lambda vectors: vectors[:, 1:]),
        ("blend", "parts/01 EBRec/targets", lambda vectors: vectors * torch.nan),
        ("walk", "columns", lambda columns: columns + 10**9),
        ("walk", "row_start", lambda starts: starts.flip(0)),
    ],
)
def test_tensors_that_do_not_fit(tmp_path, name, tensor, change):
    folder = shutil.copytree(RELEASED / name, tmp_path / name)
    tensors = safetensors.torch.load(next(folder.glob("tensors-*")).read_bytes())
    original = tensors.pop(tensor)
    if change:
        tensors[tensor] = change(original).contiguous()
    rewrite_tensors(folder, safetensors.torch.save(tensors))
    with pytest.raises(eb.InputError, match="do not make a working"):
        eb.load(folder)


def test_a_pickle_in_place_of_the_tensors_is_not_run(saved, tmp_path):
    rewrite_tensors(saved, f"cos\nmkdir\n(V{(tmp_path / 'ran').as_posix()}\ntR.".encode())
    with pytest.raises(eb.InputError, match="do not make a working"):
        eb.load(saved)
    assert not (tmp_path / "ran").exists()


def test_a_fresh_process_loads_and_resumes_without_unpickling(folder, tmp_path):
    code = """
import sys
import ebrec_pyg as eb
graph, (state, *folders) = eb.read_graph(sys.argv[1]), sys.argv[2:]
eb.MFBPR(epochs=1).fit(graph)  # Imports may unpickle.
sys.addaudithook(lambda event, _: event == "pickle.find_class" and sys.exit("unpickled"))
print(sum(len(eb.load(folder).recommend(k=1)) > 0 for folder in folders))
print(eb.MFBPR(epochs=2).fit(graph, 0, checkpoint=state).history["seconds"][0])
"""
    graph, folders = eb.read_graph(folder), [tmp_path / kind.__name__ for kind in KINDS]
    for kind, place in zip(KINDS, folders, strict=True):
        quick(kind).fit(graph, 0).save(place)
    begun = eb.MFBPR(epochs=1).fit(graph, 0, checkpoint=tmp_path / "state").history["seconds"][0]
    command = [sys.executable, "-c", code, folder, tmp_path / "state", RELEASED / "blend", *folders]
    assert subprocess.check_output(command, text=True).split() == [str(len(KINDS) + 1), str(begun)]


def test_a_load_that_a_save_overtakes_gives_the_new_model(model, saved, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        model.save(saved)
        return encoding.decode(*arguments)

    monkeypatch.setattr(encoding, "decode", overtaken)
    assert isinstance(eb.load(saved), eb.MFBPR)


def test_a_loaded_model_needs_its_files_no_more(model, tmp_path):
    model.save(tmp_path)
    loaded = eb.load(tmp_path)
    for file in tmp_path.iterdir():
        file.write_bytes(bytes(file.stat().st_size))
    assert_frame_equal(loaded.recommend(), model.recommend())


def test_tensors_may_share_their_memory(model, tmp_path):
    fitted = model._state
    model._adopt(replace(fitted, tensors=fitted.tensors | {"first": fitted.tensors["users"][:1]}))
    model.save(tmp_path)
    assert torch.equal(eb.load(tmp_path)._state.tensors["first"], fitted.tensors["users"][:1])


def test_the_working_directory_stays_and_files_get_the_usual_permissions(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save(".")
    assert isinstance(eb.load("."), eb.MFBPR)
    Path("usual").touch()
    assert len({file.stat().st_mode for file in tmp_path.iterdir()}) == 1


def test_an_own_class_does_not_stand_in_for_its_namesake(planted, tmp_path):
    class Popularity(eb.Popularity):
        pass

    Popularity().fit(planted.train).save(tmp_path / "own")
    eb.Popularity().fit(planted.train).save(tmp_path / "ours")
    assert type(eb.load(tmp_path / "own")) is Popularity
    assert type(eb.load(tmp_path / "ours")) is eb.models.model_class("popularity") is eb.Popularity
