"""Scout's parts, put together as a `Model`."""

import math

from germane.kernels.draws import uniform
from germane.kernels.jit import kernel
from germane.learners.base import Model
from germane.learners.case import NOBODY, Case
from germane.learners.scout import feedback
from germane.learners.scout.acquisition import Acquisition
from germane.learners.scout.action_policy import ActionPolicy
from germane.learners.scout.delays import Delays, kind_of
from germane.learners.scout.hyperparameters import Hyperparameters
from germane.learners.scout.marginals import average_over_free_sources, awaits_free_sources
from germane.learners.scout.replay_buffer import (
    CAPACITY,
    HELD,
    IMPUTED,
    INBOX,
    LEARNED,
    PENDING,
    ReplayBuffer,
)
from germane.learners.scout.reward_model import RewardModel
from germane.learners.scout.reward_model.coupling import CouplingTest
from germane.learners.scout.reward_model.forecast import UPSIDE
from germane.learners.scout.reward_model.scale import BINARY, CONSTANT, OUTCOMES, VERDICTS
from germane.learners.scout.training import Trainer

REWARD_DRAW = -2  # the same at every step of a case


class ScoutModel(Model):
    reward_model: RewardModel
    acquisition: Acquisition
    policy: ActionPolicy
    buffer: ReplayBuffer
    trainer: Trainer
    coupling: CouplingTest
    delays: Delays

    def __init__(self, case: Case, together: bool, hyper: Hyperparameters) -> None:
        actions = len(case.chances)
        self.reward_model = RewardModel(case, hyper)
        self.acquisition = Acquisition(case, together, hyper)
        self.policy = ActionPolicy(actions, hyper)
        self.buffer = ReplayBuffer(len(case.values), len(case.prices), len(case.payoffs) or actions)
        self.trainer = Trainer(case, hyper)
        self.coupling = CouplingTest(actions)
        self.delays = Delays(case)

    @kernel
    def shop(self, case: Case) -> None:
        model = self.reward_model
        if case.bought == 0 and model.cache.uncapped:
            case.want_free()
        if case.wanted:
            return
        forecast = model.follow(case)
        example = model.cache.example
        together = not self.acquisition.gains.context.sees_values
        if (together and example.purchases) or case.bought - example.purchases == len(case.prices):
            return
        explore = case.explore and self._wants_reward(case)
        while case.bought + case.wanted < case.max_sources and (together or not case.wanted):
            source = self.acquisition.choose(case, example, forecast, model.scale.unit, explore)
            if source == NOBODY:
                return
            case.want(source)

    @kernel
    def weigh(self, case: Case) -> None:
        model = self.reward_model
        forecast = model.follow(case)
        if self.policy.explores(case, forecast, model.scale):
            model.measure_uncertainty()
            self.policy.set_odds(forecast, model.scale, self.coupling)
            is_trial = self.acquisition.is_trial(model.cache.example)
            self.policy.weigh(case, forecast, model.scale, is_trial)
        case.chances[forecast.leader] = 1.0
        case.wants_reward = self._wants_reward(case)

    @kernel
    def _wants_reward(self, case: Case) -> bool:
        """Only if it is asked for can trying a source teach anything."""
        eagerness = self.policy.eagerness(case, self.reward_model.scale)
        return eagerness >= 1 or uniform(case.key, REWARD_DRAW) < eagerness

    @kernel
    def estimate(self, case: Case) -> None:
        model = self.reward_model
        forecast = model.follow(case)
        expected = case.expected
        for action in range(len(expected)):
            expected[action] = forecast.rewards[0, action]
        if self.buffer.stored and awaits_free_sources(case, model):
            average_over_free_sources(case, model, self.buffer, self.trainer.work)
        for action in range(len(expected)):
            expected[action] = model.scale.centre + model.scale.unit * expected[action]
            expected[action] *= case.stake()

    @kernel
    def note(self, case: Case) -> None:
        model = self.reward_model
        self.policy.note(case.action, model.follow(case))
        example = model.cache.example
        self.acquisition.note(example, self.policy.is_informative(case, model.scale, case.action))
        if case.wants_reward:
            self.buffer.append(example, case.action, case.decided_at)
        model.observe_values(example)
        if self.delays.is_active(case):
            self._learn_matured(case)

    @kernel
    def observe(self, case: Case) -> None:
        buffer = self.buffer
        scale = self.reward_model.scale
        feedback.write(case, case.outcome, case.rewards, buffer)
        slot = buffer.find(case.decided_at)
        if slot == NOBODY or buffer.status[slot] in (PENDING, IMPUTED):
            self.policy.note_feedback(case)
        if slot == NOBODY:
            if self.delays.was_imputed(case, kind_of(case, buffer, scale, INBOX, case.action)):
                return
            slot = self._readmit(case)
        elif buffer.status[slot] <= HELD and self.delays.holds(case, buffer, slot):
            buffer.deliver(slot)
            buffer.status[slot] = HELD
        delay = self.clock - case.decided_at
        buffer.delays[slot] = delay
        if buffer.status[slot] != HELD:
            self._relabel(case, slot)
        if self.delays.observe(case, buffer, scale, delay):
            self._learn_matured(case)
            self.reward_model.refit(buffer)

    @kernel
    def correct(self, case: Case) -> None:
        buffer = self.buffer
        slot = buffer.find(case.decided_at)
        if slot == NOBODY:
            slot = self._readmit(case)
            feedback.write(case, case.retracted_outcome, case.retracted_rewards, buffer)
            buffer.deliver(slot)
            buffer.status[slot] = LEARNED
        feedback.write(case, case.outcome, case.rewards, buffer)
        if buffer.status[slot] == HELD:
            buffer.deliver(slot)
        else:
            self._relabel(case, slot)

    @kernel
    def forget(self, case: Case) -> None:
        for slot in range(self.buffer.size()):
            if self.buffer.decided_at[slot] == case.decided_at:
                self.buffer.erase(slot)
                self.buffer.decided_at[slot] = NOBODY
        self.reward_model.follow(case)
        self.reward_model.erase_values(self.reward_model.cache.example)

    @kernel
    def _readmit(self, case: Case) -> int:
        """Put a case back in the buffer, which it left before its feedback came."""
        self.reward_model.follow(case)
        return self.buffer.append(self.reward_model.cache.example, case.action, case.decided_at)

    @kernel
    def _relabel(self, case: Case, slot: int) -> None:
        """Learn the feedback in the inbox, in place of any that the case had."""
        buffer = self.buffer
        had_label = buffer.has_label(slot)
        buffer.status[slot] = LEARNED
        if had_label and buffer.agrees_with_inbox(slot):
            return
        self.reward_model.follow(case)
        if had_label:
            self.reward_model.retract(buffer, slot)
            self.reward_model.follow(case)
        buffer.deliver(slot)
        self._learn(slot)

    @kernel
    def _learn_matured(self, case: Case) -> None:
        """Learn the cases that are old enough, and those about to leave the buffer."""
        buffer = self.buffer
        delays = self.delays
        while delays.matured < buffer.stored:
            slot = delays.matured % CAPACITY
            is_mature = self.clock - buffer.decided_at[slot] >= delays.window
            if not is_mature and buffer.stored - delays.matured < CAPACITY // 2:
                return
            delays.matured += 1
            is_awaited = buffer.decided_at[slot] != NOBODY and not case.fixed[buffer.actions[slot]]
            if buffer.status[slot] == HELD:
                buffer.status[slot] = LEARNED
            elif buffer.status[slot] == PENDING and is_mature and is_awaited:
                feedback.impute(case, delays.late_kind, self.reward_model.scale, buffer, slot)
                buffer.status[slot] = IMPUTED
                delays.note_imputed(buffer.decided_at[slot])
            else:
                continue
            self.reward_model.recall(buffer, slot)
            self._learn(slot)

    @kernel
    def _learn(self, slot: int) -> None:
        """Learn a slot's feedback, for the case that the reward model has in hand."""
        model = self.reward_model
        buffer = self.buffer
        scale = model.scale
        kind = scale.kind
        forecast = model.cache.forecast
        actions = len(scale.steady)
        for action in range(actions if kind == VERDICTS else 0):
            if buffer.told[slot, action]:
                success = scale.side(action, buffer.rewards[slot, action]) == UPSIDE
                if self.coupling.refutes(forecast, action, success, actions):
                    scale.kind = BINARY
        for action in range(actions):
            if kind != OUTCOMES and buffer.told[slot, action]:
                scale.observe(buffer, action, buffer.rewards[slot, action])
            reward = feedback.scaled_reward(scale, buffer, slot, action)
            if not math.isnan(reward):
                self.policy.observe(action, reward)
        if scale.kind == kind:
            model.update(buffer, slot)
        else:
            model.refit(buffer)
        if scale.kind != CONSTANT:
            self.trainer.train(model, self.acquisition, buffer, slot)
