"""The problem file: TOML with the arguments of `Problem`, and optionally a learner and a seed."""

import math
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from germane import learners
from germane.errors import FileError, InputError, unknown_name
from germane.paths import checked_path
from germane.problem import Action, Level, Problem, Source
from germane.tables import read_payoffs

KEYS = {
    "actions": list[Action],
    "sources": dict[str, Any] | list[str],
    "known": list[str],
    "max_sources": int,
    "max_spend": float,
    "reward_range": tuple[float, float],
    "reward_price": float,
    "retired": list[str],
    "wait": float,
    "silence": str | int | float,
    "payoffs": dict[str, Any] | str,  # or the path of a table, from the problem file's folder
    "stake": str,
    "schema": dict[str, str | dict[str, Any]],
    "learner": str,
    "settings": dict[str, Any],
    "seed": int,
}
SOURCE_KEYS = {
    "price": float,
    "columns": list[str],
    "levels": list[Level] | int,
    "range": tuple[float, float],
}


class Config(NamedTuple):
    problem: Problem | None = None
    learner: learners.Learner | None = None
    seed: int | None = None


def read_config(path: Path) -> Config:
    path = checked_path(path)
    try:
        return _config(_checked(tomllib.loads(path.read_text("utf-8-sig")), KEYS), path.parent)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _config(given: dict[str, Any], folder: Path) -> Config:
    if "actions" not in given:
        raise InputError("the key 'actions' is missing")
    if isinstance(sources := given.get("sources"), dict):
        given["sources"] = [_source(name, terms) for name, terms in sources.items()]
    if given.get("reward_range") == (-math.inf, math.inf):  # TOML has no null
        given["reward_range"] = None
    if isinstance(payoffs := given.get("payoffs"), str):
        given["payoffs"] = read_payoffs(folder / payoffs, actions=given["actions"])
    elif stray := KEYS.keys() & (payoffs or {}).keys() - set(given["actions"]):
        raise InputError(f"payoffs.{min(stray)}: put it above [payoffs]")
    learner = None
    if "learner" in given or "settings" in given:
        learner = learners.named(given.pop("learner", "scout"), given.pop("settings", None))
    seed = given.pop("seed", None)
    return Config(Problem(**given), learner, seed)


def _source(name: str, terms: Any) -> Source:
    try:
        # TOML puts a key written after [sources] in that table, where it would pass for a price.
        if name in KEYS and not isinstance(terms, dict):
            raise InputError(f"put it above [sources], or for a source write {name}.price = ...")
        given = terms if isinstance(terms, dict) else {"price": terms}
        return Source(name, **_checked(given, SOURCE_KEYS))
    except InputError as error:
        raise InputError(f"sources.{name}: {error}") from None


def _checked(table: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
    checked = {}
    for key, value in table.items():
        if key not in keys:
            raise InputError(unknown_name("key", key, keys))
        try:
            checked[key] = msgspec.convert(value, keys[key])
        except msgspec.ValidationError as error:
            raise InputError(f"{key}: {str(error).replace('$', key)}") from None
    return checked
