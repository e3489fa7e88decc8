"""Sorts a script's calls into stages, and gives each call an id, by the rules of `model/naming`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, TypeVar

from wfsim.model.draws import key_of
from wfsim.model.naming import (
    LONGEST_ID,
    CallSite,
    Kind,
    NamedStage,
    StageNames,
    call_ids,
    phase_title,
    stem_of,
    unlabelled_name,
)
from wfsim.script.discover.items import items_of
from wfsim.script.prompts.roles import GENERAL, Brief, briefs_of, role_of
from wfsim.script.sandbox.execution import Execution, Form

Value = TypeVar("Value")

_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_SHARE_OF_A_NAME = 0.25
_MADE_UP = re.compile(r"(?:https://)?zq[0-9][0-9a-z]{2,10}", re.I)
"""Text that the sandbox invented in place of an agent's answer."""


@dataclass(frozen=True)
class Cast:
    """A stage as the script has it."""

    named: NamedStage
    options: dict[str, Any]
    role_shares: dict[str, float] = field(default_factory=dict)
    """Where its role is unclear: those that it may have."""
    expects: tuple[str, ...] = ()
    """The `expect` options of its calls, as JSON, in the first execution where they have any."""

    @property
    def name(self) -> str:
        """As `--set` takes it."""
        return self.named.name


@dataclass(frozen=True)
class Naming:
    """A script's stages, and how to tell which of them a call belongs to."""

    stages: tuple[Cast, ...]
    known: dict[tuple[object, ...], int]
    """The stage for each of `_clues`."""

    def stages_of(self, done: Execution) -> list[int]:
        """Return each call's stage. A call that the search never saw joins the stage that is most like it."""

        @cache
        def stage_of(form: int, stem: str) -> int:
            clues = _clues(done.forms[form], stem)
            return next(self.known[clue] for clue in clues if clue in self.known)

        return [stage_of(call.form, _stem(call.label)) for call in done.calls]

    def by_stage(self, done: Execution, values: Iterable[Value | None]) -> dict[int, list[Value]]:
        """Return a value for each call, sorted by the calls' stages. None is left out."""
        grouped: dict[int, list[Value]] = {}
        for stage, value in zip(self.stages_of(done), values, strict=True):
            if value is not None:
                grouped.setdefault(stage, []).append(value)
        return grouped

    def items_of(self, done: Execution) -> list[float]:
        """Return the items that each call handles."""
        return items_of(done, self.stages_of(done), lambda stage: self.stages[stage].options["role"])

    def origins(self) -> list[tuple[str, int]]:
        """Return each place in the script that starts agents, with each stage that it starts."""
        return [(str(clue[0]), stage) for clue, stage in self.known.items() if len(clue) == 3]

    def stage_at(self, origin: str) -> int:
        """Return the first stage that a place in the script starts."""
        return self.known.get((origin,), 0)

    def role_at(self, origin: str) -> str:
        """Return the role of that stage."""
        role: str = self.stages[self.stage_at(origin)].options["role"]
        return role

    def name_at(self, origin: str) -> str:
        """Return the name of that stage, or `args` for no place."""
        if not origin:
            return "args"
        return self.stages[self.stage_at(origin)].name

    def ids(self, labels: Sequence[str | None], stages: Sequence[int]) -> list[str]:
        """Return each call's id. A label that holds made-up text gives way to the stage's name and a number."""
        are_made_up = [bool(label and _MADE_UP.search(label)) for label in labels]
        names = []
        for label, stage, is_made_up in zip(labels, stages, are_made_up, strict=True):
            names.append(label if label and not is_made_up else self.stages[stage].name)
        return call_ids(names, always_numbered=are_made_up)


def name_stages(executions: Sequence[Execution], earlier: Naming | None = None) -> Naming:
    """Return the stages in the order in which the executions come to them, after those of `earlier`."""
    earlier = earlier or Naming((), {})
    stages = list(earlier.stages)
    known = dict(earlier.known)
    names = StageNames(cast.named for cast in stages)
    for form, site in _call_sites(executions):
        if (form.origin, site.kind) in earlier.known:
            continue
        for stem, stage in names.add(site).items():
            for clue in _clues(form, stem):
                known.setdefault(clue, stage)
        stages += [Cast(new, _options(form)) for new in names.stages[len(stages) :]]

    naming = Naming(tuple(stages), known)
    prompts: dict[int, list[str]] = {}
    expects: dict[int, list[str]] = {}
    for execution in executions:  # for each stage, the first one that has any counts
        if len(prompts) < len(stages):
            prompts = naming.by_stage(execution, execution.prompts) | prompts
        if len(expects) < len(stages) and any(call.expect for call in execution.calls):
            expects = naming.by_stage(execution, [call.expect for call in execution.calls]) | expects

    briefs = briefs_of({stage: own[:2] for stage, own in prompts.items()})
    for number in range(len(earlier.stages), len(stages)):
        with_role = _with_role(stages[number], briefs.get(number, Brief()))
        stages[number] = replace(with_role, expects=tuple(expects.get(number, ())))
    return Naming(tuple(stages), known)


def _with_role(stage: Cast, brief: Brief) -> Cast:
    """Return a stage with the role that its prompt asks for, or else the one that its agent type is named for.

    A label or a phase never reaches the agent. So it counts only where neither tells, and then for a little.
    """
    role = brief.role if brief.role != GENERAL else role_of(stage.options["agent_type"])
    by_name = role_of(stage.named.family, stage.named.kind.phase)
    shares = {}
    if role == GENERAL and by_name != GENERAL:
        shares = {GENERAL: 1 - _SHARE_OF_A_NAME, by_name: _SHARE_OF_A_NAME}
    return replace(stage, options={**stage.options, "role": role}, role_shares=shares)


def _call_sites(executions: Iterable[Execution]) -> list[tuple[Form, CallSite]]:
    """Return each place that calls agents of one kind, with the form of its first call."""
    sites: dict[tuple[str, Kind], tuple[Form, CallSite]] = {}
    for execution in executions:
        kinds = [_kind(form) for form in execution.forms]
        for call in execution.calls:
            form = execution.forms[call.form]
            kind = kinds[call.form]
            if (form.origin, kind) not in sites:
                last_resort = unlabelled_name(_MADE_UP.sub("", form.opening), form.agent_type, role_of)
                sites[form.origin, kind] = (form, CallSite(kind, last_resort))
            _, site = sites[form.origin, kind]
            site.stems[_stem(call.label)] = None
            if call.lane:
                site.is_side_by_side = True
    return list(sites.values())


def _clues(form: Form, stem: str) -> list[tuple[object, ...]]:
    """Return what may tie a call to a stage, the surest first."""
    kind = _kind(form)
    origin = form.origin
    return [(origin, kind, stem), (origin, kind), (kind,), (origin, kind.model), (origin,), (form.site,), ()]


def _kind(form: Form) -> Kind:
    return Kind(
        phase=phase_title(_MADE_UP.sub("", form.phase or "")),
        model=_unless_made_up(form.model),
        agent_type=_unless_made_up(form.agent_type),
        others=(_unless_made_up(form.effort), _unless_made_up(form.isolation), form.fields),
    )


def _unless_made_up(option: str | None) -> str | None:
    if not option or _MADE_UP.search(option):
        return None
    return option


@lru_cache(maxsize=4096)
def _stem(label: str | None) -> str:
    """Return a label's stem, which ends where made-up text begins, as it does at a colon."""
    return stem_of(_MADE_UP.sub(":", (label or "")[:LONGEST_ID]))


def _options(form: Form) -> dict[str, Any]:
    """Return the options of a stage whose first call has this form."""
    return {
        "model": _unless_made_up(form.model),
        "effort": form.effort if form.effort in _EFFORTS else None,  # The client accepts any.
        "agent_type": _unless_made_up(form.agent_type),
        "schema": f"schema {key_of(form.schema):x}" if form.schema else form.schema,
        "isolation": "worktree" if form.isolation == "worktree" else "none",
    }
