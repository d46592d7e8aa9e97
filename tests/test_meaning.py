"""A value means the same in a file, a frame, a live call and a request."""

import copy
import csv
import datetime
import json
import random
import uuid
from collections import defaultdict
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playing import knowledge

import germane
from germane import ColumnSchema, Problem, Source
from germane.errors import InputError
from germane.service import messages
from germane.store import export

DAY = datetime.date(2024, 1, 13)
NOON = datetime.datetime(2024, 1, 13, 12, tzinfo=datetime.UTC)
INDIA = datetime.timezone(datetime.timedelta(hours=5.5))


def _day(n):
    return DAY + datetime.timedelta(5 * n)


def _stamp(n):
    return (NOON + datetime.timedelta(minutes=317 * n)).astimezone(INDIA)


# Each gives, for n from 0 to 39, a file's text and the Python value that it stands for.
PLAIN_FORMS = {
    "score": lambda n: (str(500 + 7 * n), 500 + 7 * n),
    "ratio": lambda n: (str(n / 8 + 0.0625), Decimal(n / 8 + 0.0625)),
    "share": lambda n: (f"{n}%", n / 100),
    "fee": lambda n: (f"${37 * n + 0.25:,.2f}", 37 * n + 0.25),
    "zip": lambda n: (str(10111 + n % 4), 10111 + n % 4),
    "member": lambda n: (str(n > 20).upper(), n > 20),
    "opened": lambda n: (_day(n).isoformat(), _day(n)),
    "sent": lambda n: (f"{_stamp(n):%Y/%m/%d %I:%M:%S %p} GMT+5:30", _stamp(n)),
    "device": lambda n: (str(uuid.UUID(int=2**127 + n % 3)), uuid.UUID(int=2**127 + n % 3)),
}
# These need the whole column to be understood.
FORMS = PLAIN_FORMS | {
    "euros": lambda n: (
        f"{n + 1}.000 €" if n % 2 else f"{n},5 €",
        1000 * (n + 1) if n % 2 else n + 0.5,
    ),
    "weight": lambda n: (f"{50 + n} kg", 50 + n),
    "branch": lambda n: (f"{n % 5:04}", n % 5),
    "seen": lambda n: (f"{_day(n):%d/%m/%Y}", _day(n)),
    "issued": lambda n: (f"{_day(n):%b-%y}", _day(n).replace(day=1)),
    "clock": lambda n: (f"{n % 24}:{n:02}", datetime.time(n % 24, n)),
    "ward": lambda n: (
        ["North", "north ", "North", "South"][n % 4],
        "South" if n % 4 == 3 else "North",
    ),
    "smokes": lambda n: (["yes", "no", "Y", "no"][n % 4], n % 2 == 0),
    "income": lambda n: ("refused", None) if n == 7 else (str(1000 + n), 1000 + n),
}


def rows_of(names, seed, count=160):
    """Each row as text and as Python values, and its label."""
    draw = random.Random(seed)
    for place in range(count):
        steps = {name: (place * 7 + 3 * len(name) + seed) % 40 for name in names}
        cells = {name: FORMS[name](n) for name, n in steps.items()}
        if place > 40 and draw.random() < 0.2:
            cells[draw.choice(names)] = ("", None)
        texts, values = ({name: cell[side] for name, cell in cells.items()} for side in (0, 1))
        yield texts, values, "ab"[steps[names[0]] > 20]


def as_json(values):
    return json.loads(
        json.dumps(values, default=lambda x: float(x) if type(x) is Decimal else str(x))
    )


def requested(agent, id, values):
    """The calls that the service makes of a client's JSON."""

    def post(call, **body):
        return msgspec.json.decode(json.dumps({"id": id, **body}), type=call).put_to(agent)

    step = post(messages.Ask, known={name: values[name] for name in agent.problem.known})
    while step.action is None:
        step = post(messages.Answer, values={name: values[name] for name in step.sources})
    return step


def run_of(agent, decide, cases):
    for id, (values, label) in enumerate(cases):
        step = decide(agent, id, values)
        agent.tell(step.id, float(step.action == label))
    return agent.log(), knowledge(agent)


def assert_same_runs(agent, rows):
    def directly(agent, id, values):
        return agent.decide(values, id)

    def through_get(agent, id, values):
        return agent.decide(values.get, id)

    texts, values, labels = zip(*rows, strict=True)
    ways = [(directly, values), (through_get, texts), (requested, map(as_json, values))]
    log, model = run_of(copy.deepcopy(agent), directly, zip(texts, labels, strict=True))
    for decide, cases in [*ways, (requested, texts)]:
        other = run_of(copy.deepcopy(agent), decide, zip(cases, labels, strict=True))
        assert other[0].rows() == log.rows()
        assert other[1] == model


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        out = csv.writer(file)
        out.writerow([*rows[0][0], "label"])
        out.writerows([*texts.values(), label] for texts, _, label in rows)
    return path


def names_among(forms):
    return st.lists(st.sampled_from(sorted(forms)), min_size=2, max_size=6, unique=True)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(names_among(FORMS), st.integers(0, 99))
def test_a_tables_rows_get_the_same_decisions_as_text_values_or_json(tmp_path_factory, names, seed):
    rows = list(rows_of(names, seed))
    path = write(tmp_path_factory.mktemp("rows") / "cases.csv", rows)

    run = germane.replay(path, "label", known=names[-1:], prices=0.001, shuffle=False)

    assert_same_runs(run.agent, rows)
    again = germane.Agent(run.problem)
    log, model = run_of(again, lambda a, _, texts: a.decide(texts), [(t, y) for t, _, y in rows])
    assert log.rows() == run.agent.log().rows()
    assert model == knowledge(run.agent)


@settings(derandomize=True, deadline=None, max_examples=10)
@given(names_among(PLAIN_FORMS), st.integers(0, 99))
def test_so_do_they_from_an_agent_that_started_blank(names, seed):
    agent = germane.Agent(Problem(["a", "b"], dict.fromkeys(names[:-1], 0.001), names[-1:]))

    assert_same_runs(agent, list(rows_of(names, seed)))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = write(tmp_path_factory.mktemp("rows") / "cases.csv", list(rows_of(list(FORMS), 0)))
    return germane.replay(path, "label", known=list(FORMS)).agent


def read(agent, name, value):
    """What the agent records of a known value."""
    return agent.storage.get(agent.ask(known={name: value}).id).known[
        agent.problem.known.index(name)
    ]


def blank(*known, **terms):
    return germane.Agent(Problem(["a", "b"], known=known, **terms))


def test_the_schema_is_saved_with_the_agent(trained, tmp_path):
    trained.save(tmp_path / "agent.germane")
    loaded = germane.load(tmp_path / "agent.germane")

    assert loaded.schema == trained.schema
    assert loaded.schema["euros"] == ColumnSchema("number", decimal=",", unit="€")
    assert read(loaded, "euros", "2.000") == 2000


@pytest.mark.parametrize(
    ("name", "value"),
    [("score", "high"), ("weight", "9 lb"), ("fee", "€5"), ("seen", "1/31/2024"), ("member", 2.0)],
)
def test_a_value_of_another_kind_is_refused_by_name(trained, name, value):
    before = trained.log().height

    with pytest.raises(InputError, match=f"case 'x': '{name}' must be a .*{value}"):
        trained.ask("x", known={name: value})

    assert trained.log().height == before


@pytest.mark.parametrize("cap", [1, None], ids=["alone", "together"])
def test_a_plain_float_still_meets_the_schema(cap):
    schema = {"ward": "category", "age": {"kind": "number", "empty": [-999]}}
    agent = germane.Agent(Problem(["a", "b"], ["ward", "age"], max_sources=cap, schema=schema))

    bought = [agent.decide({"ward": 12.0, "age": -999.0}).bought for _ in range(200)]

    assert {item for each in bought for item in each.items()} == {("ward", "12"), ("age", None)}


@pytest.mark.parametrize(
    ("value", "meaning"),
    [
        *((moment, 45304.5) for moment in (NOON, pd.Timestamp(NOON), NOON.replace(tzinfo=None))),
        (np.datetime64("2024-01-13T12:00", "ns"), 45304.5),
        (np.datetime64("2024-01-13"), 45304),
        (pd.Period("2024-01-13", "D"), 45304),
        (datetime.time(18, 30), 18.5),
        *((span, 1.5) for span in (datetime.timedelta(hours=36), np.timedelta64(36, "h"))),
        (Decimal("0.10"), 0.1),
        (pd.Interval(0, 40), "(0, 40]"),
        *((nothing, None) for nothing in (pd.NaT, np.datetime64("NaT"), Decimal("NaN"), " ")),
        *((text, text) for text in ("12:30", "NA", "St Mary", "12 Main", "02134")),
    ],
    ids=repr,
)
def test_pythons_own_types_are_taken_live(value, meaning):
    assert read(blank("x"), "x", value) == meaning


def test_a_uuid_names_a_case_and_a_decimal_is_a_reward():
    agent = blank()
    id = uuid.UUID(int=7)

    assert agent.decide({}, id).id == agent.ask(str(id)).id == str(id)
    agent.tell(id, Decimal("0.5"))

    assert agent.explain(id).reward == 0.5


@pytest.mark.parametrize(
    ("earlier", "value", "meaning"),
    [
        ([3.5], "712", 712),
        ([3.5], "NA", None),
        ([3.5], "007", 7),
        (["no file"], "712", 712),
        (["no file", 3.5], "n/a", None),
        (["7", "2,5"], "1.200", 1200),
        (["2.5"], "1,200", 1200),
        (["31/01/2024"], "01/02/2024", 45323),
        ([DAY, "1/31/2024"], "01/02/2024", 45293),
        (["02134"], 10111, "10111"),
        ([True], "no", False),
        ([datetime.time(9)], "18:30", 18.5),
    ],
)
def test_a_blank_agent_settles_a_column_from_what_it_sees(earlier, value, meaning):
    agent = blank("x")
    for each in earlier:
        read(agent, "x", each)

    for same in (copy.deepcopy(agent), agent):
        same.add_action("c")
        assert read(same, "x", value) == meaning


@pytest.mark.parametrize(
    ("value", "terms"), [("1,200", {"decimal": "."}), ("1/2/2024", {"dates": "day-first"})]
)
def test_what_nothing_has_settled_is_refused_until_it_is_declared(value, terms):
    agent = blank("x")
    with pytest.raises(InputError, match=f"'{value}' in column 'x'.*schema"):
        read(agent, "x", value)

    agent.set_schema({"x": {"kind": "date" if "dates" in terms else "number", **terms}})

    assert read(agent, "x", value) in (1200, 45323)


def test_a_refused_call_settles_nothing():
    agent = blank("x", "y")

    with pytest.raises(InputError, match="finite"):
        agent.ask(known={"x": "2,5", "y": np.inf})

    assert agent.schema == {}


def test_words_among_live_numbers_are_kept_and_counted():
    agent = blank("score")
    read(agent, "score", 712)

    with pytest.warns(UserWarning, match="'score' has had") as caught:
        assert {read(agent, "score", "no file") for _ in range(12)} == {"no file"}

    assert [str(warning.message).split()[3] for warning in caught] == ["1", "10"]


def test_what_is_settled_outlasts_the_case_that_showed_it():
    agent = germane.Agent(Problem(["a", "b"], known=["x"]), "ucb1")
    agent.ask("first", known={"x": "2,5"})

    agent.forget("first")

    assert read(agent, "x", "1.200") == 1200


def test_the_columns_of_a_source_and_its_levels_are_read_alike():
    sources = [Source("bureau", columns=["score", "zip"]), Source("grade", levels=[1, 2])]
    agent = germane.Agent(Problem(["a", "b"], sources))

    step = agent.decide({"bureau": {"score": "712", "zip": 10111}, "grade": "2"})

    assert step.bought == {"bureau": {"score": 712, "zip": "10111"}, "grade": 2}


def test_levels_hold_against_what_a_table_looks_like():
    frame = pl.DataFrame({"slot": ["12:30", "13:00"] * 9, "area": ["NA", "1"] * 9, "y": [0, 1] * 9})
    sources = [Source(name, levels=frame[name].unique()) for name in ("slot", "area")]

    agent = germane.replay(frame, "y", sources=sources, shuffle=False).agent

    assert agent.log().select("value.slot", "value.area").row(0) == ("12:30", "NA")


def old_log(tmp_path, text):
    (tmp_path / "log.csv").write_text(text, encoding="utf-8")
    return tmp_path / "log.csv"


def test_a_log_gives_its_schema_and_the_next_is_read_by_it(tmp_path):
    agent = blank("fee", "seen", "branch")
    head = "fee;seen;branch;action;reward\n"
    agent.learn_from(old_log(tmp_path, head + "2,5 €;31.01.2024;007;a;1\n" * 2))

    agent.learn_from(old_log(tmp_path, head + "1.200;01.02.2024;7;b;0\n"))

    assert agent.log().select("^value.*$").row(-1) == (1200, 45323, "007")
    assert read(agent, "fee", "1.200 €") == 1200
    heir = blank("fee")
    heir.learn_from(agent)
    assert heir.schema["fee"] == agent.schema["fee"]


def test_a_log_that_does_not_fit_is_counted_or_refused(tmp_path):
    agent = blank("x", schema={"x": "number"})

    with pytest.raises(InputError, match=r"'x' has 2 values .*'low' in row 2"):
        agent.learn_from(old_log(tmp_path, "x,action,reward\nlow,a,1\nhigh,b,1\n"))
    with pytest.warns(UserWarning, match=r"'x' has 1 value .*'inf' in row 2"):
        agent.learn_from(pl.DataFrame({"x": [1.0, np.inf], "action": "a", "reward": 1}))

    assert agent.log()["value.x"].to_list() == [1, None]


def test_an_agent_is_evaluated_on_a_file_as_it_reads_values(tmp_path):
    history = pl.DataFrame({"branch": ["007", "012"] * 300, "y": ["a", "b"] * 300})
    agent = germane.replay(history, "y").agent
    lines = "7,a,1\n7,b,0\n12,a,0\n12,b,1\n" * 100

    result = germane.evaluate(
        old_log(tmp_path, "branch,action,reward\n" + lines), agent, probability=0.5
    )

    assert result.estimate == pytest.approx(1, abs=0.01)


def test_a_schema_holds_nothing_that_only_one_case_had():
    towns = ["Oslo"] * 38 + ["Bergen", "Secret Cove"]
    ages = [*map(str, range(39)), "ask Ann"]
    frame = pl.DataFrame({"town": towns, "age": ages, "y": [0, 1] * 20})

    agent = germane.replay(frame, "y", known=["town", "age"]).agent

    kept = json.dumps(agent.problem.to_dict())
    assert ("Oslo" in kept, "Secret" in kept, "Ann" in kept) == (True, False, False)
    assert (read(agent, "town", "Secret Cove"), read(agent, "age", "ask Ann")) == (towns[-1], None)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"amuont": "number"}, "did you mean 'amount'"),
        ({"amount": "label"}, "'amount': unknown kind"),
        ({"amount": {"kind": "number", "decimals": ","}}, "did you mean 'decimal'"),
        ({"amount": {"kind": "number", "empty": "-999"}}, "must be a list"),
        ({"amount": {"unit": "$"}}, "unknown kind"),
        (["amount"], "must map"),
    ],
)
def test_a_wrong_schema_is_named(schema, cause):
    with pytest.raises(InputError, match=cause):
        blank("amount", schema=schema)


@pytest.mark.parametrize("form", ["polars", "pandas", "csv"])
@pytest.mark.parametrize("classes", [(False, True), (0, 1), (0.5, 2.0), ("no", "yes")], ids=repr)
def test_a_label_keeps_its_type(classes, form, tmp_path):
    frame = pl.DataFrame({"x": range(400), "y": [classes[x >= 200] for x in range(400)]})
    frame.to_pandas().to_csv(tmp_path / "cases.csv", index=False)
    table = {"polars": frame, "pandas": frame.to_pandas(), "csv": tmp_path / "cases.csv"}[form]

    agent = copy.deepcopy(germane.replay(table, "y").agent)

    step = agent.decide({"x": 5}, "low", allowed=np.array(classes), explore=False)
    answered = json.loads(msgspec.json.encode(requested(agent, "low", {})))
    for action in (step.action, agent.log()["action"][-1], answered["action"]):
        assert (action, type(action)) == (classes[0], type(classes[0]))
    for name in ("log.csv", "log.parquet"):
        export(agent, tmp_path / name)
        assert germane.Agent(agent.problem).learn_from(tmp_path / name) == 400


def test_truth_values_may_be_actions_with_payoffs():
    payoffs = {True: {"repaid": 1, "default": -4}, False: 0}
    agent = copy.deepcopy(germane.Agent(Problem([True, False], payoffs=payoffs)))

    assert agent.problem.payoffs == payoffs
    assert agent.decide({}, allowed=[False]).action is False


def lender():
    return germane.Agent(Problem(["a", "b"], ["bureau"], known=["amount"]))


@pytest.mark.parametrize("way", ["get", "__getitem__"])
@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_rows_own_lookup_gives_its_known_columns(kind, way):
    agent = lender()

    agent.decide(getattr(kind({"amount": 900, "bureau": 7}), way))

    assert agent.log().select("value.amount", "value.bureau").row(0) == (900, 7)


@pytest.mark.parametrize(
    ("fetch", "cause"),
    [
        (lambda name: 7, "give the known 'amount' as known="),
        ({"amuont": 900, "bureau": 7, "name": "Ann"}, "'amount', but one for 'amuont':"),
        ({"loan": 900, "bureau": 7}.get, "'amount', but one for 'loan'"),
        ({"amount": 900, "Bureau": 7}.get, "'bureau', but one for 'Bureau'"),
        (defaultdict(float, {"amount": 900, "bure": 7}), "'bureau', but one for 'bure'"),
        ({"amount": 900, "bure": 7}.get, "'bureau', but one for 'bure'"),
        ({"amount": 900, "ubraeu": 7}.get, "'bureau', but one for 'ubraeu'"),
    ],
)
def test_a_value_is_never_left_empty_by_a_slip(fetch, cause):
    agent = lender()

    with pytest.raises(InputError, match=cause):
        agent.decide(fetch)

    assert agent.log().is_empty()


def test_a_value_may_be_left_empty_on_purpose():
    agent = lender()

    agent.decide(lambda name: 7, known={})
    agent.decide({"amount": None, "name": "Ann"}.get)

    assert agent.log().select("value.amount", "value.bureau").rows() == [(None, 7), (None, None)]
