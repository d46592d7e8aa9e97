"""Backups and exports."""

import csv
import json
import stat
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from playing import agent, cases, knowledge, play, problem
from polars.testing import assert_frame_equal

import germane
from germane.agent import relearning
from germane.errors import FileError
from germane.store import backup, export

pytestmark = pytest.mark.usefixtures("hasty")


def test_a_backup_of_a_busy_store_is_one_moment_of_it(store, tmp_path):
    ours = germane.open(store, problem())
    play(ours, cases(20))
    copies = []

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(play, ours, cases(150, seed=1))
        while not copies or (not writing.done() and len(copies) < 8):
            copies.append(tmp_path / f"copy-{len(copies)}.db")
            backup(store, copies[-1])

    for copy in map(germane.open, copies):
        rebuilt, columns = agent(None), ["id", "action", "probability"]
        relearning.replay(rebuilt.storage.engine, copy.snapshot()[1])
        assert knowledge(copy) == knowledge(rebuilt)
        assert_frame_equal(copy.log()[columns], ours.log()[columns].head(copy.log().height))
    assert stat.S_IMODE(copies[0].stat().st_mode) == 0o600


def test_a_backup_restores_into_either_database_and_never_over_a_store(store, tmp_path):
    play(ours := germane.open(tmp_path / "first.db", problem()), cases(40))

    backup(tmp_path / "first.db", store)
    with pytest.raises(FileError, match="already holds"):
        backup(tmp_path / "first.db", store)

    restored = germane.open(store)
    assert play(restored, cases(20, seed=1)) == play(ours, cases(20, seed=1))
    assert_frame_equal(restored.log(), ours.log())


def test_parquet_holds_the_log_exactly(path, tmp_path):
    play(ours := germane.open(path, problem()), cases(40))

    assert export(ours, tmp_path / "log.parquet") == 40

    assert_frame_equal(pl.read_parquet(tmp_path / "log.parquet"), ours.log())
    assert stat.S_IMODE((tmp_path / "log.parquet").stat().st_mode) == 0o600


def test_no_cell_of_a_csv_becomes_a_formula(tmp_path):
    texts = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "\t=1", " =1", 'a",=1', "a\n=1", "a;=1", "plain"]
    ours = germane.Agent(germane.Problem(["=go"], ['=x"', "n"]))
    for text in texts:
        ours.decide({'=x"': text, "n": -1.5}, id=text)

    export(ours, tmp_path / "log.csv")

    with (tmp_path / "log.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    expected = [f"'{text}" for text in texts[:6]] + texts[6:]
    assert [row["id"] for row in rows] == [row['value.=x"'] for row in rows] == expected
    assert {(row["action"], row["value.n"]) for row in rows} == {("'=go", "-1.5")}
    assert sorted(json.loads(rows[0]["bought"])) == ['=x"', "n"]


@pytest.mark.parametrize(("name", "says"), [("log.xls", "must end"), ("old.csv", "exists")])
def test_an_export_replaces_nothing(tmp_path, name, says):
    (tmp_path / "old.csv").write_text("kept")

    with pytest.raises(FileError, match=says):
        export(agent(None), tmp_path / name)

    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]


@pytest.mark.parametrize("name", [None, "log.parquet", "log.csv"])
@pytest.mark.parametrize("actions", [["+10%", "NA", "na"], [7, -1]])
def test_a_log_is_learned_from_with_its_text_untidied(tmp_path, name, actions):
    texts = {
        "time": ["12:30", "13:00"],
        "day": ["01/02/2024", "02/03/2024"],
        "code": ["1", "2"],
        "word": ["NA", "Yes", "yes", " x", "+44", "-", None],
        "number": [1e30, 3, 1e-9, -0.5, None],
        "flag": [True, False],
    }
    categories = dict.fromkeys(["code", "day"], "category")
    first = germane.Agent(germane.Problem(actions, list(texts), schema=categories))
    second = germane.Agent(germane.Problem(actions, list(texts)))
    for case in range(60):
        values = {source: each[case % len(each)] for source, each in texts.items()}
        first.tell(first.decide(values, id=f"{case:03}").id, case % 2)
    if name:
        export(first, tmp_path / name)

    assert second.learn_from(tmp_path / name if name else first) == 60

    assert_frame_equal(second.log(), first.log())
    assert knowledge(second) == knowledge(first)


def test_an_export_saved_again_by_a_spreadsheet_is_read_like_any_table(tmp_path):
    first, second = (germane.Agent(germane.Problem(["a", "b"], ["age"])) for _ in range(2))
    for age in range(20, 40):
        first.tell(first.decide({"age": age}).id, 1)
    export(first, path := tmp_path / "log.csv")
    path.write_text(path.read_text().replace(".0,", ",").replace(".0\n", "\n"))

    second.learn_from(path)

    assert second.log()["value.age"].to_list() == list(range(20, 40))
