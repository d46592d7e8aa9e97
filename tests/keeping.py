"""A small learner with every hook, and ways to see all that an agent holds."""

import io
import zipfile
from dataclasses import dataclass

import numpy as np

from germane.agent import saved
from germane.kernels.jit import kernel
from germane.kernels.state import Matrix, enlarged, zeros
from germane.learners import UCB1
from germane.learners.case import Case
from germane.learners.ucb1 import UCB1Model


class HoarderModel(UCB1Model):
    """Buys one source at a time, and remembers each case's values and rewards in a growing row."""

    values: Matrix[np.float64]  # [decided_at, column]
    rewards_told: Matrix[np.float64]  # [decided_at, action]: summed over what it has heard

    def __init__(self, problem):
        super().__init__(len(problem.actions))
        self.values = zeros((4, len(problem.columns)), np.float64)
        self.rewards_told = zeros((4, len(problem.actions)), np.float64)

    @kernel
    def shop(self, case: Case) -> None:
        for source in range(len(case.prices)):
            if case.want(source):
                break

    @kernel
    def note(self, case: Case) -> None:
        for column in range(len(case.values)):
            self.values[self.clock, column] = case.values[column]
        self.crowded = self.clock + 3 > len(self.values)

    @kernel
    def observe(self, case: Case) -> None:
        for action in range(len(case.rewards)):
            if case.rewards[action] == case.rewards[action]:
                self.rewards_told[case.decided_at, action] = case.rewards[action]
        self.crowded = self.clock + 3 > len(self.values)

    @kernel
    def correct(self, case: Case) -> None:
        for action in range(len(case.rewards)):
            if case.retracted_rewards[action] == case.retracted_rewards[action]:
                self.rewards_told[case.decided_at, action] -= case.retracted_rewards[action]
            if case.rewards[action] == case.rewards[action]:
                self.rewards_told[case.decided_at, action] += case.rewards[action]
        self.crowded = self.clock + 3 > len(self.values)

    @kernel
    def forget(self, case: Case) -> None:
        for column in range(len(case.values)):
            self.values[case.decided_at, column] = 0.0
        self.crowded = self.clock + 4 > len(self.values)

    def make_room(self):
        if self.clock + 4 > len(self.values):
            self.values = enlarged(self.values, (self.clock + 8, self.values.shape[1]))
            self.rewards_told = enlarged(self.rewards_told, (self.clock + 8, len(self.pulls)))
        self.crowded = False


@dataclass(frozen=True)
class Hoarder(UCB1):
    name = "hoarder"

    def start(self, problem):
        return HoarderModel(problem)


def state(agent):
    """The problem, the records and the model, to compare exactly."""
    engine, records, _ = agent.storage.snapshot()
    arrays = {name: array.tobytes() for name, array in engine.model.arrays().items()}
    return engine.problem, records, arrays, engine.inputs.values.settled


def unzipped(content):
    """Everything in a saved agent or a snapshot, decompressed."""
    with zipfile.ZipFile(io.BytesIO(content)) as members:
        return b"".join(map(members.read, members.namelist()))


def saved_bytes(agent):
    return unzipped(saved.pack(agent.snapshot()))
