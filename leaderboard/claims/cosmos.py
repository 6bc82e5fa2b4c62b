"""Lists the claims of the COSMOS paper, each with the comparisons that test it. Its GNN is our `howm`."""

from leaderboard.claims.departures import BUDGET, MODELS
from leaderboard.claims.verdicts import Claim, Comparison, Side, beats, metric

COSMOS = "COSMOS (Sehgal et al., arXiv 2310.12690)"
THREE_BLOCKS = ("blocks-entity-3", "blocks-sticky-3", "blocks-team-3")
FIVE_BLOCKS = ("blocks-entity-5", "blocks-sticky-5", "blocks-team-5")
OBSERVATIONS = ("sam", "shuffled-masks", "masks")

ONLY_FIVE = "With our changes, the tasks with 5 objects decide."
FROZEN_AUTOENCODER = (
    "At budget cpu all models share one frozen autoencoder. The paper tunes a ResNet-18 with each model, and "
    "much of its gap in MSE is a gap between the autoencoders."
)
CENTROIDS = (
    "At budget cpu a slot holds its mask's centroid, which makes perception much easier than in the paper."
)
ALGORITHM_2 = (
    "In the paper's form, cosmos and aligned-nps update each slot once, and the rules read the action. They "
    "learn to move free and linked blocks, but miss most pushes where blocks are linked."
)
IN_EVERY_CLAIM = (
    "Only evidence on sam uses Segment Anything. Evidence on state is never used, since its symbols are the "
    "true attributes.",
    "The blocks and their held-out scenes are our reconstruction. In it, the training data of "
    "blocks-sticky-3 and blocks-team-3 does not determine every held-out step.",
    "Symbols come from SigLIP, not CLIP, through a small head that has learned its labels.",
    "At budget cpu the loss is on slots, not on pixels.",
    MODELS,
    BUDGET,
    "With our changes, cosmos and aligned-nps update every slot in each of four stages, on latent slots. In "
    "howm, actions reach the edges and there are two rounds of messages. Half of each batch repeats the "
    "hardest steps.",
)

CLAIMS = (
    Claim(
        name="cosmos-lowest-mse",
        title="COSMOS has the lowest next-frame MSE",
        paper=COSMOS,
        source="table 2",
        rule="On the entity, sticky and team tasks with 3 and with 5 objects, cosmos's mse is below "
        f"aligned-nps's and howm's. {ONLY_FIVE}",
        metric="mse",
        tasks=THREE_BLOCKS + FIVE_BLOCKS,
        our_tasks=FIVE_BLOCKS,
        observations=OBSERVATIONS,
        comparisons=beats("cosmos", metric("mse"), "lower", "aligned-nps", "howm"),
        caveat=FROZEN_AUTOENCODER,
        departures=(ALGORITHM_2, CENTROIDS, *IN_EVERY_CLAIM),
    ),
    Claim(
        name="cosmos-lowest-autoencoder-mse",
        title="COSMOS has the lowest autoencoder MSE",
        paper=COSMOS,
        source="table 2",
        rule="At budget paper, cosmos's ae_mse is below aligned-nps's and howm's on five of the six tasks. "
        f"blocks-team-5 is left out, since there the paper's own table favours its GNN. {ONLY_FIVE}",
        metric="ae_mse",
        tasks=THREE_BLOCKS + FIVE_BLOCKS[:2],
        our_tasks=FIVE_BLOCKS[:2],
        observations=OBSERVATIONS,
        budgets=("paper",),
        comparisons=beats("cosmos", metric("ae_mse"), "lower", "aligned-nps", "howm"),
        caveat="The step counts at budget paper are our choices, and longer training may close a gap.",
        departures=IN_EVERY_CLAIM,
        why_untested="It needs runs at budget paper, the only one at which each model tunes its own "
        "perception.",
    ),
    Claim(
        name="cosmos-eq-mrr",
        title="COSMOS has a higher Eq.MRR than the GNN on new relations",
        paper=COSMOS,
        source="table 2",
        rule="On the sticky and team tasks with 3 and with 5 objects, cosmos's eq_mrr is above howm's. The "
        "paper's table shows no lead on the entity tasks, and no steady lead over AlignedNPS, so neither is "
        f"tested. {ONLY_FIVE}",
        metric="eq_mrr",
        tasks=THREE_BLOCKS[1:] + FIVE_BLOCKS[1:],
        our_tasks=FIVE_BLOCKS[1:],
        observations=OBSERVATIONS,
        comparisons=beats("cosmos", metric("eq_mrr"), "higher", "howm"),
        caveat="Eq.MRR measures how well a model's encoder separates states, and at budget cpu all models "
        "share one frozen encoder.",
        departures=(ALGORITHM_2, CENTROIDS, *IN_EVERY_CLAIM),
    ),
    Claim(
        name="symbols-alone-are-worse",
        title="Symbols alone are worse",
        paper=COSMOS,
        source="appendix A.7 and table 3",
        rule="On the entity, sticky and team tasks with 3 objects, cosmos's mse is below cosmos-symbols's. "
        f"{ONLY_FIVE}",
        metric="mse",
        tasks=THREE_BLOCKS,
        our_tasks=FIVE_BLOCKS,
        observations=OBSERVATIONS,
        comparisons=(
            Comparison(
                Side("cosmos", metric("mse")), "lower", Side("cosmos-symbols", metric("mse"), ablated=True)
            ),
        ),
        caveat="At budget cpu our symbols hold the exact position, so they lack nothing that the rules need.",
        departures=(ALGORITHM_2, FROZEN_AUTOENCODER, *IN_EVERY_CLAIM),
    ),
    Claim(
        name="cosmos-plans-best",
        title="COSMOS plans best",
        paper=COSMOS,
        source="appendix A.5",
        rule="On the entity, sticky and team tasks with 3 and with 5 objects, cosmos's planning_l1_executed "
        f"is below aligned-nps's and howm's. {ONLY_FIVE}",
        metric="planning_l1_executed",
        tasks=THREE_BLOCKS + FIVE_BLOCKS,
        our_tasks=FIVE_BLOCKS,
        observations=OBSERVATIONS,
        comparisons=beats("cosmos", metric("planning_l1_executed"), "lower", "aligned-nps", "howm"),
        caveat="The paper's measure is planning_l1, which the tables also give. It is mostly chance, since "
        "it penalises even a perfect model where two actions have the same effect.",
        departures=(ALGORITHM_2, FROZEN_AUTOENCODER, CENTROIDS, *IN_EVERY_CLAIM),
    ),
)
