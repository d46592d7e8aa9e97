"""The problem file, and the commands that look after a store."""

import polars as pl
import pytest
from playing import agent, cases, play, problem
from typer.testing import CliRunner

import germane
from germane import Problem, Source
from germane.cli import app
from germane.errors import InputError
from germane.learners import RSUCB
from germane.service.config import read_config


def read(tmp_path, text):
    (file := tmp_path / "problem.toml").write_text(text)
    return read_config(file)


def test_every_term_can_be_written(tmp_path):
    text = """
        actions = [1, 2]
        known = ["amount"]
        max_sources = 2
        max_spend = 1
        reward_range = [-1, 1]
        reward_price = 0.1
        wait = 60
        silence = 0
        learner = "rs-ucb"
        seed = 7
        [sources]
        bureau = 0.04
        seed.price = 1
        device = { columns = ["age", "kind"], range = [0, 9] }
        grade = { levels = ["A", 2, true] }
    """
    sources = [Source("bureau", 0.04), Source("seed", 1)]
    sources += [
        Source("device", 0, ["age", "kind"], range=(0, 9)),
        Source("grade", levels=["A", 2, True]),
    ]
    expected = Problem([1, 2], sources, ["amount"], 2, 1, (-1, 1), 0.1, wait=60, silence=0)

    assert read(tmp_path, text) == (expected, RSUCB(), 7)


@pytest.mark.parametrize(
    "payoffs",
    ["payoffs = 'terms.csv'", "[payoffs]\n1 = { repaid = 0.25, default = -0.5 }\n2 = 0"],
)
def test_payoffs_are_written_out_or_in_a_table_beside_the_file(tmp_path, payoffs):
    (tmp_path / "terms.csv").write_text(",1,2\nrepaid,0.25,0\ndefault,-0.5,0\n")
    text = f"actions = [1, 2]\nknown = ['x']\nstake = 'x'\nwait = 9\nsilence = 'repaid'\n{payoffs}"

    terms = {"payoffs": {1: {"repaid": 0.25, "default": -0.5}, 2: 0}, "stake": "x"}
    expected = Problem([1, 2], known=["x"], wait=9, silence="repaid", **terms)
    assert read(tmp_path, text).problem == expected


def test_an_infinite_range_means_no_bounds(tmp_path):
    assert read(tmp_path, "actions = [1]\nreward_range = [-inf, inf]").problem.reward_range is None


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("max_source = 1", "unknown key 'max_source'; did you mean 'max_sources'"),
        ("max_sources = 1.5", "max_sources: Expected `int`"),
        ("max_sources = -1", "max_sources must be"),
        ("known = ['a', 1]", r"known\[1\]"),
        ("silence = 0", "silence needs a wait"),
        ("learner = 'scuot'", "learner 'scuot'"),
        ("settings = { nonsense = 1 }", "settings.*nonsense"),
        ("sources.x = '0.1'", r"sources\.x: price: Expected `float`"),
        ("sources.x = nan", r"sources\.x: the price"),
        ("sources.x.prise = 1", r"sources\.x: unknown key 'prise'"),
        ("[sources]\nx = 1\nmax_sources = 2", r"sources\.max_sources: put it above"),
        ("[payoffs]\na = 1\nstake = 'x'", r"payoffs\.stake: put it above"),
        ("wait = ", "line 2"),
    ],
)
def test_a_mistake_is_reported_by_key(tmp_path, text, says):
    with pytest.raises(InputError, match=rf"problem\.toml: .*{says}"):
        read(tmp_path, f"actions = ['a']\n{text}\n")


def test_commands_back_up_a_store_and_read_it_or_a_saved_agent(path, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    play(ours := germane.open(path, problem()), cases(50))
    play(twin := agent(None), cases(50))
    twin.save(saved := tmp_path / "agent.germane")

    run("backup", path, copy := tmp_path / "copy.db")

    assert run("worth", copy, "--json") == run("worth", saved, "--json")
    for number, place in enumerate((copy, saved)):
        assert "50 cases" in run("export", place, table := tmp_path / f"{number}.parquet")
        assert pl.read_parquet(table).equals(ours.log())
