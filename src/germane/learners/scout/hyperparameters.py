"""Every tuned value of Scout. `benchmarks/tune.py` searches them and measures what each earns.

Kernels read them at run time, so changing one needs no recompiling. The equations are those of
docs/scout.md.
"""

from germane.kernels.state import Scratch


class Hyperparameters(Scratch):
    # The additive model (eq. 5 and 6).
    prior_variance: float = 0.29  # of a weight in log-odds: the middle of the prior's scales
    sparsity: float = 3.3  # the prior odds of each scale against the next wider one
    refinement: float = 0.17  # of a Newton step, taken on a replayed case
    horizon: float = 30_000  # feedbacks over which evidence and trials are forgotten

    # The network.
    input_scale: float = 0.86  # of the random first embeddings
    number_rate: float = 0.3  # learning rates
    category_rate: float = 0.42
    output_rate: float = 0.012
    step_damping: float = 0.13  # how much a step shrinks with the distance it would move the scores
    weight_decay: float = 0.031  # for each pass over the buffer
    averaging: float = 0.062  # the share of all feedback that the averaged weights span
    gate_rate: float = 0.051
    gate_floor: float = 0.076
    null_gate: float = 0.79  # the factor on a column that the additive model finds irrelevant
    distillation: float = 0.25  # the weight of a partial case against a whole one (eq. 7)

    # Experience replay.
    replays: float = 14  # for each feedback, at first
    replay_halving: float = 3_900  # feedbacks by which that has halved
    source_share: float = 0.3  # of them, drawn by source and not by age
    gain_replays: float = 0.6  # for the gain model, to each for the network
    reordering: float = 0.16  # the share in which a purchase is moved

    # The gain model (eq. 9 and 10).
    gain_rate: float = 0.013
    context_rate: float = 0.5  # of the other weights, against a source's own
    smoothing: float = 0.63  # the temperature of a new source's gain, in standard deviations
    maturity: float = 640  # trials over which a source ceases to be new
    discount: float = 0.2  # of what later purchases would net
    synergy: float = 6  # and more for a free source, of what they would net only after it

    # Trials of sources (eq. 11 and 12).
    trial_base: float = 5.5  # the trials that a source gets at a price equal to the regret
    trial_promise: float = 2  # more of them, for each unit of evidence that it matters
    trial_decay: float = 1.4  # the power by which its bonus falls with its trials
    trial_crowding: float = 0.6  # the power by which trials fall with the number of sources
    trial_outputs: float = 1.5  # and rise with the number of actions or outcomes
    trial_waste: float = 0.29  # what a trial counts for when its action can teach nothing
    trial_wildcard: float = 0.12  # of the regret, spent on random trials in a cap's last place
    trial_basket: float = 2.7  # purchases by which a case's bonuses have halved
    trial_quota: float = 0.17  # the least number of trials, over the cases to the power 2/3

    # Trials of actions (eq. 14).
    optimism: float = 0.35  # the factor on standard errors
    tail: float = 8.8  # degrees of freedom
    novelty: float = 1  # of an action that has seldom been tried
    audit: float = 0.55  # the least exploring, in standard deviations over the root of the cases
    verdict_thrift: float = 0.04  # the factor on that and on variances, where one action is right
