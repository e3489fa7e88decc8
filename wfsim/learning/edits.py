"""A run that has begun, as a job to edit: what is left of it, and the work that an edit must leave to be replayed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from wfsim.forecast.edits import Editable
from wfsim.forecast.trials import Study
from wfsim.learning.live import Method, rest_of_launch
from wfsim.learning.standing import UNFINISHED, in_script, last_attempts, repaid_usd
from wfsim.learning.unfinished import learnt
from wfsim.model.client import relaunch_rules
from wfsim.model.errors import InputError
from wfsim.model.journal import Positions
from wfsim.model.workflow import Workflow
from wfsim.records.follow import Snapshot
from wfsim.script.script import Script

_TRIALS = 96


def resumed_job(snapshot: Snapshot, method: Method, *, keeps_unfinished: bool) -> Editable | None:
    """Return what a stop now and a resume would leave to do. None if the run has no usable script.

    An edit must keep the finished agents and, with `keeps_unfinished`, those that have made a request.
    """
    if not isinstance(method.script, Script):
        return None
    run = snapshot.run
    try:
        standing = in_script(method.script, snapshot, is_resumed=True)
    except InputError:
        return None
    script = learnt(standing, run, method.history)
    assert isinstance(script, Script)
    script = replace(script, coarse_size=script.pool.size)  # an edit gets as few executions as the run does

    agents = run.ledger.agents
    paid = set()
    for call, attempt in last_attempts(run).items():
        is_unfinished = agents.state[attempt] in UNFINISHED
        if call in standing.places and (not is_unfinished or (keeps_unfinished and agents.requests[attempt])):
            paid.add(standing.places[call])
    return Editable(
        Study(method.trials or _TRIALS, method.seed),
        script,
        simulate=partial(rest_of_launch, standing.underway),
        repaid_usd=repaid_usd(standing, run),
        begun_stages=frozenset(stage for stage, _ in paid),
        keeps_paid_work=_Journal(script, paid).replays,
    )


class _Journal:
    """The keys under which a run's calls are filed, and which of those are paid for."""

    def __init__(self, script: Script, paid: Collection[tuple[int, int]]) -> None:
        self._script = script
        keys = _keys(script)
        counts = [0] * len(script.stages)
        self._known = set(keys)
        self._paid = set()
        for key, stage in zip(keys, script.pool.layout(0).stage.tolist(), strict=True):
            if (stage, counts[stage]) in paid:
                self._paid.add(key)
            counts[stage] += 1

    def replays(self, edited: Workflow) -> bool:
        """Return whether an edited script makes every call that is paid for before any that is new or changed."""
        assert isinstance(edited, Script)
        to_come = set(self._paid)
        for key, stage in zip(_keys(edited), edited.pool.layout(0).stage.tolist(), strict=True):
            has_other_model = edited.models[stage] != self._script.models[stage]
            if key not in self._known or has_other_model:
                break
            to_come.discard(key)
        return not to_come


def _keys(script: Script) -> list[int]:
    """Return the journal's key for each call of the median execution."""
    positions = Positions(relaunch_rules(script.settings.client))
    _, identities, lanes = script.pool.layout(0).keys.tolist()
    return [positions.key(lane, identity) for lane, identity in zip(lanes, identities, strict=True)]
