"""Every table that a command takes is read by the same rules."""

import pytest
from click.testing import CliRunner

from ebrec_pyg.cli import main


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr if code else result.stdout


@pytest.fixture
def model(folder, tmp_path):
    run("fit", folder, "--model", "pathranker", "--valid", 0, "--quiet", "--out", tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def file(tmp_path):
    def write(text, name="t.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("before", "text"),
    [
        (["recommend", "--user"], "user\nbo\n"),
        (["recommend", "--allow"], "bundle,stock\nska,1\n"),
        (["recommend", "--deny"], "bundle\ncool\n"),
        (["recommend", "--user-bundle"], "user,bundle\nzoë,bop\n"),
        (["recommend", "--user-item"], "user,item\nzoë,sax\n"),
        (["recommend", "--new-bundles"], "bundle,item\nswing,sax\n"),
        (["evaluate"], "user,bundle\nbo,cool\n"),
    ],
)
def test_an_export_gives_the_result_of_the_clean_file(model, file, before, text):
    def result(path):
        return run(before[0], model, *before[1:], path)

    exported = "sep=;\r\nMarch;;\r\n\r\n" + text.capitalize().replace(",", ";").replace("\n", ";;\r\n")
    assert result(file(exported, "t.txt", "utf-8-sig")) == result(file(text))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "cool\nska\n", "needs a header row"),
        ("t.csv", "bundle,why\ncool,a\n,b\n", "line 3: the bundle id is missing"),
        ("t.csv", "bundle,Bundle\ncool,ska\n", "more than one 'bundle' column"),
        ("t.xlsx", "PK\3\4\0\0\xb5", "not UTF-8 text"),
    ],
)
def test_a_deny_list_that_cannot_be_read_is_never_passed_over(model, file, name, text, message):
    assert message in run("recommend", model, "--deny", file(text, name, "cp1252"), code=1)


def test_an_allow_list_with_no_rows_allows_nothing(model, file):
    assert run("recommend", model, "--allow", file("bundle\n")) == "user,bundle,score,rank\n"


def test_respelled_ids_are_refused_when_serving_too(model, file):
    histories = (
        "--user-bundle",
        file("user,bundle\n1,bop\n"),
        "--user-item",
        file("user,item\n1.0,sax\n", "i.csv"),
    )
    assert "user ids are spelled differently" in run("recommend", model, *histories, code=1)
    added = file("bundle,item\nswing,SAX\n")
    assert "item ids are spelled differently" in run("recommend", model, "--new-bundles", added, code=1)


def test_a_column_can_be_mapped_for_one_table(folder, tmp_path, tables):
    tables["bundle_item"].rename(columns={"bundle": "id"}).to_csv(folder / "bundle_item.csv", index=False)
    tables["user_bundle"].to_csv(folder / "user_bundle.csv", index_label="id")
    run("split", folder, "--column", "bundle_item:id=bundle", "--out", tmp_path / "split")
    assert (tmp_path / "split/ids/bundle.csv").read_text().split() == [
        "bundle",
        "bop",
        "cool",
        "new",
        "punk",
        "ska",
    ]


def test_lists_on_stdout_are_utf_8_whatever_its_code_page(model, file):
    arguments = ["recommend", str(model), "--user-item", str(file("user,item\nzoë 李,sax\n"))]
    result = CliRunner(charset="cp1252").invoke(main, arguments, catch_exceptions=False)
    assert "zoë 李,".encode() in result.stdout_bytes
