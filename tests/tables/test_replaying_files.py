"""What a replay makes of what the reader found."""

import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import germane
from germane.cli import app
from germane.errors import InputError
from germane.replaying.giveaways import giveaways

DRAW = np.random.default_rng(0)
SCORE = DRAW.normal(size=400).round(2)
CLEAN = pl.DataFrame(
    {
        "score": SCORE,
        "ward": DRAW.choice(["north", "south"], 400),
        "outcome": np.where(SCORE + DRAW.normal(size=400) > 0, "ill", "well"),
    }
)


def test_an_untidy_file_replays_like_its_clean_copy(saved):
    lines = ["Visits;;;;;", "patient id;Score ;ward;seen;spare;Outcome"]
    for n, (score, ward, outcome) in enumerate(CLEAN.rows()):
        label = outcome.upper() + " " if n % 9 == 0 else outcome
        lines.append(f"{n};{str(score).replace('.', ',')};{ward};01/02/2024;;{label}")
    lines[5:5] = ["900;1;north;01/02/2024;;", "901;1;north;01/02/2024;;?"]
    prices = saved("Source;Price\nscore;0,01\nWARD;0,02\n", "prices.csv")

    run = germane.replay(saved("\r\n".join(lines)), "outcome", ignore="Seen", prices=prices)

    clean = germane.replay(CLEAN, "outcome", prices={"score": 0.01, "ward": 0.02})
    assert run.decisions.drop("row").equals(clean.decisions.drop("row"))
    assert set(range(402)) - set(run.decisions["row"]) == {3, 4}
    assert run.notes[-3:] == [
        "Set aside 2 rows without a label.",
        "Set aside 'patient id' as ids or free text (--kind changes that).",
        "Set aside 'spare' as empty.",
    ]


@pytest.mark.parametrize(
    ("labels", "actions"),
    [([1.0, float("nan"), 2.0], (1, 2)), (["a ", "a", None], ("a",)), (["1", "2"], ("1", "2"))],
)
def test_labels_in_memory_are_tidied_too(labels, actions):
    run = germane.replay(pl.DataFrame({"x": range(len(labels)), "y": labels}), "y")

    assert (run.cases, run.problem.actions) == (2, actions)


def test_rewards_may_be_words_but_not_strays(saved):
    run = germane.replay(saved("x,a,b\n1,yes,Y\n2,no,N\n"), rewards=["a", "b"])
    assert run.mean_reward == 0.5

    with pytest.raises(InputError, match="'lots' in row 3"):
        germane.replay(saved("x,a,b\n1,1,0\n2,lots,1\n3,0,1\n"), rewards=["a", "b"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"label": "outcom"}, "did you mean 'outcome'"),
        ({"label": "outcome", "ignore": ["wart"]}, "did you mean 'ward'"),
        ({"label": "outcome", "prices": {"scor": 1}}, "prices name an unknown column 'scor'"),
        ({"label": "outcome", "prices": {"ward": 1, "Ward": 2}}, "'ward' has two prices"),
    ],
)
def test_a_wrong_name_is_refused(saved, options, cause):
    with pytest.raises(InputError, match=cause):
        germane.replay(saved(CLEAN.write_csv()), **options)


def test_only_a_column_that_gives_the_label_away_is_pointed_out():
    ill = (CLEAN["outcome"] == "ill").to_numpy()
    frame = CLEAN.with_columns(
        code=ill * 7,
        bill=DRAW.random(400) + ill,
        drug=pl.Series([f"drug {n % 5}" if sick else None for n, sick in enumerate(ill)]),
        strong=ill ^ (DRAW.random(400) < 0.05),
        constant=1,
        name=pl.Series([f"{sick} {n}" for n, sick in enumerate(ill)]),
    )

    assert giveaways(frame, "outcome", frame.drop("outcome").columns) == ["code", "bill", "drug"]
    assert "given away by 'code', 'bill', 'drug'" in germane.replay(frame, "outcome").notes[-1]


def test_the_command_takes_the_reading_options(saved):
    text = "1\t2\t3\n1,250\t01/02/2024\t10\n2,500\t03/04/2024\t20\n"
    options = "--header 1 --separator tab --decimal , --dates day-first --encoding ascii --json"
    command = ["replay", str(saved(text)), "--label", "3", *options.split()]

    def notes(*more):
        return json.loads(CliRunner().invoke(app, [*command, *more]).stdout)["notes"]

    assert notes()[0] == "Read 2 rows of 3 columns: 1 number, 1 date, 1 label."
    assert notes("--kind", "1=category")[0].endswith("1 category, 1 date, 1 label.")
    assert "Set aside 1 row without a label." in notes("--empty", "3=20")
    assert "COLUMN=KIND" in str(CliRunner().invoke(app, [*command, "--kind", "1"]).exception)
