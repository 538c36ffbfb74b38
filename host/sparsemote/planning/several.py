"""One schedule for several quantities.

Each is first planned as if it were alone, but on the hardware and with the reports of them all. The count is the
largest that any of them needs. One replay with that count then gives every quantity's figures.
"""

from dataclasses import replace

from sparsemote.errors import InputError
from sparsemote.planning.choice import Choice, choose
from sparsemote.planning.planner import Planner, fixed_set
from sparsemote.planning.replay import Truth
from sparsemote.planning.site import Site
from sparsemote.scenario.schema import SelectionKeys
from sparsemote.tracking.model import by_node
from sparsemote.tracking.several import Several


def choose_together(site: Site, planners: list[Planner]) -> list[Choice]:
    """`site` has all of the quantities, and each planner one."""
    if len(planners) == 1:
        return [choose(planners[0])]
    targets = [planner.question.target_error for planner in planners]
    alone = [
        choose(planner) if target or not any(targets) else None
        for planner, target in zip(planners, targets, strict=True)
    ]
    count = max(choice.keys.count or 0 for choice in alone if choice)
    while True:
        alone = [
            choice if choice and (choice.keys.count or 0) == count else choose(planner.reading(count))
            for planner, choice in zip(planners, alone, strict=True)
        ]
        choices = _played_together(site, planners, [choice for choice in alone if choice])
        if not any(target and choice.replay.rmse > target for choice, target in zip(choices, targets, strict=True)):
            return choices
        if count >= planners[0].most_affordable():
            raise InputError(f"a round can read {count} nodes, too few for every target: raise --target-error")
        count += 1


def _played_together(site: Site, planners: list[Planner], alone: list[Choice]) -> list[Choice]:
    keys, model, truths = _shared_keys(planners, alone), site.base.model, [each.site.replayed for each in planners]
    truth = Truth(by_node([each.readings for each in truths]), by_node([each.wild for each in truths]), None)
    played = planners[0].replay_on(site, Several([planner.tracker() for planner in planners]), keys, truth)
    return [
        replace(
            choice,
            keys=keys,
            replay=played.of(model.columns(part), own),
            rounds=min(choice.rounds, len(played)),
            rmse_one_fewer=None,
        )
        for choice, part, own in zip(alone, model.parts, truths, strict=True)
    ]


def _shared_keys(planners: list[Planner], alone: list[Choice]) -> SelectionKeys:
    """Nodes are read in rotation if that is clearly better for any quantity."""
    keys = next((choice.keys for choice in alone if choice.keys.policy == "round-robin"), alone[0].keys)
    return fixed_set([planner.site for planner in planners], keys.count or 1) if planners[0].question.fixed else keys
