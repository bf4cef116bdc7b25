"""A kill or a full disk leaves the earlier files whole, and the next write succeeds and tidies up."""

import shutil
from functools import partial

import pytest
from pandas.testing import assert_frame_equal

import ebrec_pyg as eb
from ebrec_pyg.data.scratch import names_in, scratch_for
from ebrec_pyg.experiments import plots
from tests.accidents import DONE, REFUSED, contents, kills, outcome, start


@pytest.fixture(scope="module")
def old(planted):
    return eb.OverlapLookup().fit(planted.train)


@pytest.fixture(scope="module")
def new(planted):
    return eb.MFBPR(epochs=1).fit(planted.train, 0, progress=False)


@pytest.fixture(scope="module")
def results(planted):
    return [eb.compare("popularity", planted, seeds=1, k=k, progress=False) for k in (5, 20)]


def which(folder, *models):
    """The one of the models that the folder holds."""
    loaded = eb.load(folder)
    (model,) = (model for model in models if type(model) is type(loaded))
    assert_frame_equal(loaded.recommend([0, 9]), model.recommend([0, 9]))
    return model


def save_in_turn(models, folder):
    for model in models:
        model.save(folder)


def test_a_killed_save_leaves_the_old_model_or_the_new(old, new, tmp_path):
    folder, found = tmp_path / "model", []
    old.save(folder)
    clean = contents(tmp_path)
    for _ in kills(partial(new.save, folder), tmp_path):
        found.append(which(folder, old, new))
        old.save(folder)
        assert contents(tmp_path) == clean
    assert (found[0], found[-1]) == (old, new)


@pytest.mark.parametrize("exists", [False, True])
def test_a_killed_first_save_leaves_a_model_or_room_for_one(old, new, tmp_path, exists):
    folder = tmp_path / "model"
    old.save(folder)
    clean = contents(tmp_path)

    def start_over():
        shutil.rmtree(folder)
        if exists:
            folder.mkdir()

    start_over()
    for _ in kills(partial(new.save, folder), tmp_path, every=3):
        if (folder / "model.json").exists() or folder.exists() != exists:
            which(folder, new)
            start_over()
        old.save(folder)
        assert contents(tmp_path) == clean
        start_over()


@pytest.mark.parametrize("room", [0, 20_000])
def test_a_save_on_a_full_disk_changes_nothing(old, new, tmp_path, room):
    old.save(tmp_path / "model")
    before = contents(tmp_path)
    for name in ("model", "other"):
        assert outcome(partial(new.save, tmp_path / name), room=room) == REFUSED
    assert contents(tmp_path) == before


def test_loads_and_saves_at_once_meet_only_whole_models(old, new, tmp_path):
    old.save(tmp_path)
    savers = [start(partial(save_in_turn, turns * 10, tmp_path)) for turns in ([old, new], [new, old])]
    while any(saver.is_alive() for saver in savers):
        which(tmp_path, old, new)
    assert [saver.exitcode for saver in savers] == [DONE, DONE]
    assert len(list(tmp_path.iterdir())) == (6 if which(tmp_path, old, new) is old else 5)


def test_scratch_in_use_is_left_alone_and_any_other_goes(new, tmp_path):
    assert outcome(partial(new.save, tmp_path / "monday"), folder=tmp_path, kill_at=6) != DONE
    assert list(tmp_path.iterdir())
    with scratch_for(tmp_path / "busy") as scratch:
        new.save(tmp_path / "tuesday")
        assert outcome(partial(new.save, tmp_path / "wednesday")) == DONE
        assert scratch.exists()
    assert {one.name for one in tmp_path.iterdir()} == {"tuesday", "wednesday"}


def test_a_fit_resumes_exactly_after_any_accident_to_its_checkpoint(planted, tmp_path):
    def fit(epochs, **options):
        return partial(eb.MFBPR(epochs=epochs).fit, planted.train, planted.valid, progress=False, **options)

    fit(1, checkpoint=tmp_path)()
    before = contents(tmp_path)
    assert outcome(fit(2, checkpoint=tmp_path), room=20_000) == REFUSED
    assert contents(tmp_path) == before
    list(kills(fit(2, checkpoint=tmp_path), tmp_path, every=3))
    assert_frame_equal(fit(3, checkpoint=tmp_path)().recommend(), fit(3)().recommend(), check_exact=True)
    assert contents(tmp_path).keys() == before.keys()


def test_a_killed_report_leaves_whole_files_and_says_if_they_are_mixed(results, tmp_path):
    first, second = (partial(result.write, tmp_path, with_plots=False) for result in results)
    assert outcome(second, folder=tmp_path, kill_at=6) != DONE
    second()
    after = contents(tmp_path)
    first()
    before = contents(tmp_path)
    noticed = []
    for _ in kills(second, tmp_path, every=2):
        found = {name: (tmp_path / name).read_bytes() for name in before}
        assert all(found[name] in (before[name], after[name]) for name in before)
        if found not in (before, after):
            noticed.append((tmp_path / "UNFINISHED.txt").exists())
        first()
        assert contents(tmp_path) == before
    assert set(noticed) == {True}


def test_results_on_a_full_disk_change_nothing(results, new, tmp_path):
    writes = [
        partial(results[0].write, tmp_path / "report", with_plots=False),
        partial(new.export_vectors, tmp_path / "vectors"),
        partial(plots.save, plots.dots(results[0].runs, ["ndcg@5"]), tmp_path / "plot.svg"),
    ]
    for write in writes:
        write()
        before = contents(tmp_path)
        assert outcome(write, room=500) == REFUSED
        assert contents(tmp_path) == before


def test_a_comparison_goes_on_after_any_accident(results, planted, tmp_path):
    compare = partial(eb.compare, "popularity", planted, seeds=1, runs=tmp_path, progress=False)
    assert outcome(compare, room=500) == REFUSED
    assert len(names_in(tmp_path)) == 1
    list(kills(partial(compare, resume=True), tmp_path, every=3))
    resumed = compare(resume=True)
    assert resumed.runs["resumed"].all()
    assert_frame_equal(resumed.per_user, results[1].per_user)


def test_a_search_goes_on_after_any_accident(planted, tmp_path):
    tune = partial(eb.tune, eb.P3alpha(), planted, refit=False, progress=False)
    study = tmp_path / "study.json"
    tune(trials=1, study=study)
    before = contents(tmp_path)
    assert outcome(partial(tune, trials=3, study=study), room=study.stat().st_size) == REFUSED
    assert contents(tmp_path) == before
    list(kills(partial(tune, trials=3, study=study), tmp_path, every=2))
    resumed, whole = (tune(trials=3, study=file).trials.drop(columns="seconds") for file in (study, None))
    assert_frame_equal(resumed, whole)
    tune(trials=4, study=study)
    assert list(tmp_path.iterdir()) == [study]


def test_exported_vectors_stay_a_pair(tmp_path):
    graph = eb.datasets.synthetic(users=30, items=100, bundles=600)
    first, second = (eb.MFBPR(epochs=1).fit(graph, 0, seed=seed) for seed in range(2))
    first.export_vectors(tmp_path)
    before, export = contents(tmp_path), partial(second.export_vectors, tmp_path)
    assert outcome(export, room=2 * len(before["user_vectors.parquet"])) == REFUSED
    assert contents(tmp_path) == before
    for _ in kills(export, tmp_path, every=4):
        first.export_vectors(tmp_path)
        assert contents(tmp_path) == before
