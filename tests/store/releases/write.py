"""Write this release's store and saved agent, which every later release must open.

    python tests/store/releases/write.py

Run it as the last step of a release. Never change the files of an earlier one.
"""

import lzma
import random
import tomllib
from pathlib import Path

import germane
import germane.store.storage

FOLDER = Path(__file__).parent
PROJECT = tomllib.loads((FOLDER.parents[2] / "pyproject.toml").read_text())["project"]
PROBLEM = germane.Problem(
    ["approve", "decline"],
    [
        germane.Source("bureau", 0.01),
        germane.Source("device", columns=["age", "kind"]),
        germane.Source("grade", levels=["A", "B"]),
    ],
    known=["amount"],
    wait=1e10,
    silence=0.0,
)


def play(agent, numbers):
    for number in numbers:
        draw = random.Random(number)
        values = {
            "bureau": draw.random(),
            "device": {"age": draw.choice([None, 3]), "kind": "tablet"},
            "grade": draw.choice("AB"),
        }
        step = agent.decide(values, f"case-{number}", known={"amount": number})
        agent.tell(step.id, float((step.action == "approve") == (values["bureau"] > 0.5)))


def main():
    store, saved, log = (FOLDER / f"{PROJECT['version']}.{x}" for x in ("db", "germane", "parquet"))
    store.unlink(missing_ok=True)
    # So that a small store has a snapshot, filed cases and a tail of journal after both.
    germane.store.storage.SNAPSHOT_AFTER, germane.store.storage.SNAPSHOTS_APART = 15_000, 0
    with germane.open(store, PROBLEM, seed=7) as agent:
        assert agent.ask("awaits values").sources
        agent.decide({}, "awaits reward", unavailable=list(PROBLEM.source_index))
        play(agent, range(60))
        agent.add_action("refer")
        agent.set_price("bureau", 0.02)
        play(agent, range(60, 100))
        agent.save(saved)
        agent.log().write_parquet(log)
    for file in (store, saved):
        Path(f"{file}.xz").write_bytes(lzma.compress(file.read_bytes()))
        file.unlink()


if __name__ == "__main__":
    main()
