import shutil

import pandas as pd
import pytest

import ebrec_pyg as eb
from ebrec_pyg.data import read_all, to_frames, write_split
from ebrec_pyg.data.schema import USER_BUNDLE
from ebrec_pyg.errors import DataWarning


def as_lists(graph):
    return {name: frame.to_dict("list") for name, frame in to_frames(graph).items()}


@pytest.fixture
def layout(tmp_path):
    files = {
        "OTHER_data_size.txt": "3\t4\t2",
        "user_item.txt": "0\t1\r\n0\t1\r\n",
        "bundle_item.txt": "\ufeff3\t0\n\n",
        "user_bundle_train.txt": "1\t2\n0\t0",
        "user_bundle_valid.txt": "0\t1\n",
        "user_bundle_test.txt": "1\t3\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    return tmp_path


def test_a_folder_gives_the_graph_of_its_frames(folder, tables):
    assert as_lists(eb.read_graph(folder)) == as_lists(eb.from_frames(**tables))


def test_a_missing_id_is_named_by_file_and_line(folder):
    (folder / "user_item.csv").write_text("Plays\nuser,item\nann,sax\n\nbo,\n")
    with pytest.raises(eb.InputError, match=r"user_item.csv, line 5: the item id is missing"):
        eb.read_graph(folder)


def test_refuses_folders_it_cannot_read(folder, tmp_path):
    with pytest.raises(eb.InputError, match="holds no table"):
        eb.read_graph(tmp_path)
    with pytest.raises(eb.InputError, match="no valid or test part"):
        eb.read_split(folder)
    (folder / "user_item.tsv").touch()
    with pytest.raises(eb.InputError, match="keep one user_item table"):
        eb.read_graph(folder)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_written_split_reads_back(tables, tmp_path, suffix):
    tables["user_bundle"]["time"] = [5, 1, None, 2, 7, 3, 4]
    split = eb.random_split(eb.from_frames(**tables))
    write_split(split, tmp_path / "split", suffix)
    back = eb.read_split(tmp_path / "split")
    for part in ("train", "train_valid"):
        assert str(as_lists(getattr(back, part))) == str(as_lists(getattr(split, part)))
    assert back.test["bundle"].tolist() == split.test["bundle"].tolist()
    shutil.rmtree(tmp_path / "split/ids")
    assert str(as_lists(eb.read_split(tmp_path / "split").train_valid)) == str(as_lists(split.train_valid))
    with pytest.raises(eb.InputError, match="already exists"):
        write_split(split, tmp_path / "split")


def test_reads_crosscbr_layout_as_copies_in_the_wild_have_it(layout):
    split = eb.read_split(layout)
    assert [split.train[kind].num_nodes for kind in ("user", "bundle", "item")] == [3, 4, 2]
    assert as_lists(split.train) == {
        "user_bundle": {"user": [0, 1], "bundle": [0, 2]},
        "user_item": {"user": [0], "item": [1]},
        "bundle_item": {"bundle": [3], "item": [0]},
    }
    assert split.test.to_dict("list") == {"user": [1], "bundle": [3]}
    assert split.train_valid[USER_BUNDLE].edge_index.tolist() == [[0, 0, 1], [0, 1, 2]]
    assert read_all(layout)[USER_BUNDLE].edge_index.tolist() == [[0, 0, 1, 1], [0, 1, 2, 3]]
    assert as_lists(eb.read_graph(layout)) == as_lists(split.train)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("user_item.txt", "0\t1\n0\t2\n", "line 2: item '2' is out of range"),
        ("user_bundle_test.txt", "-1\t1\n", "line 1: user '-1' is out of range"),
        ("user_item.txt", "0\t1\n\nx\t1\n", "line 3: user 'x' is not a position"),
        ("user_item.txt", "0\t1\n1\n", "line 2: the item is missing"),
        ("user_item.txt", "0\t1\t1\n", "line 1: expected two positions"),
        ("user_item.txt", "", "is empty"),
        ("OTHER_data_size.txt", "3\t4", "three numbers"),
    ],
)
def test_names_what_is_wrong_in_crosscbr_layout(layout, name, text, message):
    (layout / name).write_text(text)
    with pytest.raises(eb.InputError, match=f"{name}.*{message}"):
        eb.read_split(layout)


def test_without_tables_for_a_refit_the_validation_pairs_join_the_training_tables(folder):
    (folder / "valid.csv").write_text("user,bundle\ned,ska\n")
    split = eb.read_split(folder)
    assert (split.train[USER_BUNDLE].num_edges, split.train_valid[USER_BUNDLE].num_edges) == (7, 8)


@pytest.mark.parametrize("name", ["user_bundle", "user_bundle.csv"])
def test_a_folder_of_parts_is_one_table(folder, tables, name):
    (folder / "user_bundle.csv").unlink()
    (parts := folder / name).mkdir()
    for number, rows in enumerate([slice(0, 3), slice(0, 0), slice(3, None)]):
        tables["user_bundle"][rows].to_csv(parts / f"part-{number}.csv", index=False)
    for other, text in {"_SUCCESS": "", ".part-0.csv.crc": "\0", "part-3.csv": ""}.items():
        (parts / other).write_text(text)
    assert as_lists(eb.read_graph(folder)) == as_lists(eb.from_frames(**tables))
    (parts / "part-3.csv").write_text("user,bundle\nann,\n")
    with pytest.raises(eb.InputError, match=r"part-3.csv, line 2: the bundle id is missing"):
        eb.read_graph(folder)
    (parts / "part-3.csv").write_text("ann,bop\n")
    with pytest.raises(eb.InputError, match="not one table"):
        eb.read_graph(folder)
    (parts / "_delta_log").mkdir()
    with pytest.raises(eb.InputError, match="Delta table"):
        eb.read_graph(folder)


def test_a_partition_keeps_its_id_as_text(tmp_path):
    frame = pd.DataFrame({"User": ["007", "7", "a/b"], "bundle": [1, 2, 3]})
    frame.to_parquet(tmp_path / "user_bundle", partition_cols=["User"])
    assert as_lists(eb.read_graph(tmp_path)) == {
        "user_bundle": {"user": ["007", "7", "a/b"], "bundle": ["1", "2", "3"]}
    }


@pytest.mark.parametrize("name", ["User-Items.csv", "user_item.xlsx", "public_user_item_202402.csv"])
def test_a_table_under_almost_its_name_is_not_passed_over_silently(folder, name):
    (folder / "user_item.csv").rename(folder / name)
    with pytest.warns(DataWarning, match=f"{name} is not read"):
        eb.read_graph(folder)


def test_what_an_export_did_to_ids_and_times_is_named(tmp_path):
    def read(rows):
        (tmp_path / "user_bundle.csv").write_text(f"user;bundle;time\n{rows}\n")
        return eb.read_graph(tmp_path)

    with pytest.warns(DataWarning, match=r"rounded the user ids '1,23E\+11', and"):
        assert read("1e5;a;1\n1,23E+11;a;1")["user"].ids.tolist() == ["1,23E+11", "1e5"]
    for placeholder in ("NULL", "\\N", "#REF!", "----"):
        with pytest.warns(DataWarning, match="counts as one user"):
            assert read(f"{placeholder};a;1")["user"].ids.tolist() == [placeholder]
    assert read("ann;a;1/13/70 1:05 PM")[USER_BUNDLE].time.tolist() == [12 * 86400 + 13 * 3600 + 300]
    with pytest.warns(DataWarning, match="with and without"):
        read("\n".join(f"{user}{end};a;1" for user in range(3) for end in ("", ".0")))
    with pytest.warns(DataWarning, match="spreadsheet's day numbers"):
        assert read("ann;a;45323,5")[USER_BUNDLE].time.tolist() == [45323.5]


def test_held_out_ids_must_be_spelled_as_in_training(tmp_path):
    (tmp_path / "user_bundle.csv").write_text("user,bundle\n007,a\n008,b\n")
    for part in ("valid", "test"):
        (tmp_path / f"{part}.csv").write_text("user,bundle\n7,b\n")
    with pytest.raises(eb.InputError, match=r"valid.csv has '7', and the training data has '007'"):
        eb.read_split(tmp_path)


def test_a_split_is_not_written_with_ids_that_would_change(tmp_path):
    split = eb.random_split(eb.from_frames(pd.DataFrame({"user": "ann", "bundle": ["a", "a ", "b"]})))
    with pytest.raises(eb.InputError, match="would change the bundle ids 'a '"):
        write_split(split, tmp_path)
    write_split(split, tmp_path, ".parquet")
    assert eb.read_split(tmp_path).train["bundle"].ids.tolist() == ["a", "a ", "b"]
