"""From a YAML document to a Scenario, which is the workflow that it describes.

Each key of `--set` changes one place in the file. The settings that come from Claude Code go beneath the file's own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import PurePath
from typing import Any, Self, cast

from wfsim.model.draws import Draws
from wfsim.model.errors import MOST_PROBLEMS, BadValueError, InputError, Problem
from wfsim.model.failures import Failures
from wfsim.model.fields import Inputs, KeyPath, Locate, fold, is_name, spelled, text_of, validate
from wfsim.model.inputs import Input, Source
from wfsim.model.overrides import Flag, Overrides, address
from wfsim.model.plan import Plan
from wfsim.model.quantity import CountFiles, FileCount, Unit, no_files, parse_quantity
from wfsim.model.workflow import NO_SESSION, Assumption, Notice, Session, Workflow
from wfsim.notices import about_prices, about_source
from wfsim.scenario import checks
from wfsim.scenario.document import Document
from wfsim.scenario.expansion import expand
from wfsim.scenario.language import AgentStep, PipelineStep, RepeatStep, ScenarioFile, Step
from wfsim.scenario.outline import Outliner, Placed, StepIndex, can_resize, with_file_counts
from wfsim.scenario.threads import Resize

_INPUT_UNITS = (Unit.NUMBER, Unit.COUNT, Unit.SHARE, Unit.SECONDS, Unit.USD, Unit.TOKENS)
# `--set AGENT.KEY` hands these keys to the nearest such step around the agent.
_PIPELINE_KEYS = ("pipeline", "keep", "cap", "peragent")
_REPEAT_KEYS = ("repeat", "untildry", "decay")


@dataclass(frozen=True, kw_only=True, eq=False)
class Scenario(Workflow):
    """A workflow whose plans come from unrolling the steps of a scenario file."""

    steps: tuple[Step, ...]
    read_again: Callable[[Mapping[str, Any], Mapping[str, Input]], Scenario] = field(repr=False)
    """Builds the same scenario again, with other `values` and `givens`."""
    is_fixed: bool
    """Whether nothing about its calls is left to chance."""
    resize: Resize | None = None
    """What `resized` has asked for."""

    def plan(self, draws: Draws, failures: Failures, *, limits: bool = True) -> Plan:
        """Return the graph of each trial."""
        return expand(self, self._index, draws=draws, failures=failures, limits=limits, resize=self.resize)

    @property
    def has_fixed_shape(self) -> bool:
        """Whether every trial has the same calls."""
        return self.is_fixed

    def as_written(self) -> Self:
        """Return the scenario without what `--set` has changed of how its items are shared among agents."""
        batch_names = {fold("per_agent")}
        for step in self._index.steps:
            if isinstance(step, AgentStep | PipelineStep) and step.per_agent and step.per_agent.input:
                batch_names.add(fold(step.per_agent.input))
        kept = {}
        for key, value in self.values.items():
            last_part = key.rpartition(".")[2]
            if fold(last_part) not in batch_names:
                kept[key] = value
        return cast(Self, self.read_again(kept, self.givens))

    def resized(self, most: int, *, batched: bool) -> Self | None:
        """Return the scenario with its outermost steps cut to this size, or None if none can be."""
        if any(can_resize(step) or isinstance(step, RepeatStep) for step in self._index.steps):
            return replace(self, resize=Resize(most, batched))
        return None

    def _read_again(self, values: Mapping[str, Any], givens: Mapping[str, Input]) -> Self:
        return cast(Self, replace(self.read_again(values, givens), resize=self.resize))

    @cached_property
    def _index(self) -> StepIndex:
        return StepIndex(self.steps)

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields alone, since the index would be wrong in another process."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def read_scenario(
    document: Document,
    origin: str,
    values: Mapping[str, Any] | None = None,
    givens: Mapping[str, Input] | None = None,
    *,
    count_files: CountFiles = no_files,
    session: Session = NO_SESSION,
) -> Scenario:
    """Return the workflow that a document describes. Raises InputError with every problem that it finds.

    `origin` names it on the command line, and `values` are what `--set` changes, on top of the `givens`.
    `session` has the values of the settings that the document leaves out.
    """
    written = _top_level(document)
    tree = under_session(written, session)
    overrides = Overrides(tree)
    locate: Locate = document.problem_at
    # The workflow itself applies a stage's usage, which needs no other reading of the file.
    givens = {key: one for key, one in (givens or {}).items() if ".usage." not in key}
    as_written = None
    if values or givens:
        as_written = _validated(tree, locate, _any_files)
        beneath = overridden(tree, as_written, {key: one.quantity for key, one in givens.items()})
        overrides = overridden(beneath.tree, as_written, values or {})
        tree = overrides.tree
        locate = partial(_problem_after_flags, document, overrides)
    file = _validated(tree, locate, count_files)
    outline = Outliner(file)
    return Scenario(
        name=file.name or PurePath(document.name).stem,
        origin=origin,
        settings=file.settings,
        stages=outline.stages(as_written or file),
        inputs={one.key: _with_source(one, file, overrides, givens) for one in outline.inputs()},
        work_unit=outline.work_unit(),
        factors=outline.factors(),
        own_assumptions=sources_in_force(written, session, overrides),
        own_notices=(*_unused_inputs(tree, file), *about_unapplied_prices(written, session)),
        is_fixed=outline.is_fixed(),
        steps=file.steps,
        values=dict(values or {}),
        read_again=partial(read_scenario, document, origin, count_files=count_files, session=session),
    )


def _with_source(one: Input, file: ScenarioFile, flags: Overrides, givens: Mapping[str, Input]) -> Input:
    """Return an input of the file, with the source of whatever has replaced its value."""
    if one.quantity.files:
        return replace(one, source=Source.FILES)
    # A scenario's author has written all that is neither an input nor a list, such as `usage`, on purpose.
    if not (one.is_named or one.stage):
        return replace(one, source=Source.YOURS)
    path = ("inputs", one.key) if one.is_named else _path_of(one.key, file)
    if flags.flag_at(path):
        return replace(one, source=Source.YOURS)
    if given := givens.get(one.key):
        return replace(one, source=given.source, basis=given.basis)
    return one


def _top_level(document: Document) -> dict[str, Any]:
    """Return the document's mapping, less the keys that start with `x-` or `.`: a place for YAML anchors."""
    tree = document.tree
    if not isinstance(tree, dict):
        message = "a scenario is a mapping with `steps`. `wfsim init` writes one to start from."
        if tree is None:
            message = "this file is empty: " + message
        raise InputError(Problem(message, document.name, 1))
    return {key: value for key, value in tree.items() if not key.startswith(("x-", "."))}


def _validated(tree: dict[str, Any], locate: Locate, count_files: CountFiles) -> ScenarioFile:
    """Return the tree as models, with every check made. Raises InputError."""
    tree = with_file_counts(tree, count_files, locate)
    file = validate(ScenarioFile, tree, locate, _input_texts(tree, locate))
    problems = [locate(path, error) for path, error in islice(checks.problems(file), MOST_PROBLEMS)]
    if problems:
        raise InputError(*problems)
    return file


def _any_files(pattern: str) -> FileCount:
    """Stand in for the files of a pattern that a flag may yet replace, and that need then match nothing."""
    return FileCount(pattern, files=1, tokens_each=0)


def _problem_after_flags(
    document: Document, overrides: Overrides, path: KeyPath, error: BadValueError
) -> Problem:
    """Return a fault as that of the nearest flag, since the file alone was sound."""
    flag = overrides.flag_nearest(path)
    if flag is None:  # an input's new value does not fit where the file uses it
        return document.problem_at(path, error)
    return flag.problem(error)


def _input_texts(tree: dict[str, Any], locate: Locate) -> Inputs:
    """Return each input's text. Raises InputError.

    Inputs are checked before their uses, so that a slip is reported once and on its own line.
    """
    key = spelled("inputs", tree)
    if key is None or not isinstance(tree[key], dict):
        return {}
    texts: dict[str, str | FileCount] = {}
    problems = []
    for name, value in tree[key].items():
        try:
            texts[name] = _input_text(name, value, texts)
        except BadValueError as error:
            problems.append(locate(("inputs", name), error))
    if problems:
        raise InputError(*problems)
    return texts


def _input_text(name: str, value: Any, earlier: Inputs) -> str | FileCount:
    """Return the text of an input, which names an earlier one or is a quantity in some unit."""
    if not is_name(name):
        raise BadValueError("an input's name starts with a letter.")
    if isinstance(value, FileCount):
        return value
    if isinstance(value, list) and not all(str(entry)[:1].isdecimal() for entry in value):
        raise BadValueError(f"an input is a size, not the items themselves. Write how many: `{len(value)}`.")
    same_as = spelled(str(value), earlier)
    if same_as:
        return earlier[same_as]
    text = text_of(value, "a number or a range")
    errors = []
    for unit in _INPUT_UNITS:
        try:
            parse_quantity(text, unit)
        except BadValueError as error:
            errors.append(error)
        else:
            return text
    raise errors[0]


def _unused_inputs(tree: dict[str, Any], file: ScenarioFile) -> tuple[Notice, ...]:
    """Return a notice for each input that no value in the file names."""
    if not file.inputs:
        return ()
    named = {fold(str(value)) for value in _scalars(tree)}
    return tuple(about_source.unused_input(key=name) for name in file.inputs if fold(name) not in named)


def _scalars(tree: Any) -> Iterator[Any]:
    """Yield every value in nested dicts and lists, in no set order."""
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)
        else:
            yield node


def overridden(tree: dict[str, Any], file: ScenarioFile, values: Mapping[str, Any]) -> Overrides:
    """Return a file's tree with the values applied. Raises InputError for a key that points to nothing."""
    overrides = Overrides(tree)
    for key, value in values.items():
        flag = Flag(key, value)
        try:
            overrides.apply(flag, _path_of(key, file))
        except BadValueError as error:
            raise InputError(flag.problem(error)) from None
    return overrides


def _path_of(key: str, file: ScenarioFile) -> KeyPath:
    """Return the path in the file that a flag's key points to. Raises BadValueError."""
    agents = {step.agent: placed for step, placed in StepIndex(file.steps).placed_agents}
    target = address(key, list(file.inputs), list(agents))
    if target.section != "agents":
        return (target.section, *target.path)

    name, *keys = target.path
    agent = agents[name]
    assert isinstance(agent.step, AgentStep)
    first_key = fold(keys[0])
    if first_key == "expect" and spelled(key.rpartition(".")[2], agent.step.returns) and "expect." not in key:
        return (*agent.path, "returns", keys[-1])  # a list that is named `minutes`
    if first_key == "peragent" and _batches_its_own_count(agent.step, agent):
        return (*agent.path, *keys)
    if first_key in _PIPELINE_KEYS:
        return (*_path_around(agent, name, PipelineStep, "pipeline"), *keys)
    if first_key in _REPEAT_KEYS:
        return (*_path_around(agent, name, RepeatStep, "repeat"), *keys)
    if first_key not in AgentStep.key_names() and spelled(keys[0], agent.step.returns):
        return (*agent.path, "returns", *keys)
    return (*agent.path, *keys)


def _batches_its_own_count(step: AgentStep, placed: Placed) -> bool:
    """Return whether `AGENT.per_agent` means the agent's `count`. In a pipeline it means that, as a rule."""
    if step.per_agent:
        return True
    is_in_pipeline = any(isinstance(outer.step, PipelineStep) for outer in placed.within)
    return step.count is not None and not is_in_pipeline


def _path_around(agent: Placed, name: str, kind: type, kind_name: str) -> KeyPath:
    """Return the path of the nearest step of a kind around an agent. Raises BadValueError if none is."""
    for outer in reversed(agent.within):
        if isinstance(outer.step, kind):
            return outer.path
    raise BadValueError(f"`{name}` is not inside a `{kind_name}`.")


def under_session(tree: dict[str, Any], session: Session) -> dict[str, Any]:
    """Return a scenario's tree, with the session's value for each setting that it leaves out."""
    own = _own_settings(tree)
    if own is None:  # the check of the file will say what is wrong
        return tree
    inherited = {key: value for key, value in session.settings.items() if not _gives(own, key)}
    if not inherited:
        return tree
    kept = {key: value for key, value in own.items() if not spelled(key, inherited)}
    return {**tree, spelled("settings", tree) or "settings": {**inherited, **kept}}


def sources_in_force(tree: dict[str, Any], session: Session, flags: Overrides) -> tuple[Assumption, ...]:
    """Return the sources of the session's values that neither the scenario, as written, nor a flag replaces."""
    own = _own_settings(tree) or {}
    sources = []
    for source in session.sources:
        path = source.key.split(".")
        if not _gives(own, path[0]) and not flags.flag_at(("settings", *path)):
            sources.append(source)
    return tuple(sources)


def about_unapplied_prices(tree: dict[str, Any], session: Session) -> tuple[Notice, ...]:
    """Return a warning if the organisation has prices, and they cannot be used or the scenario replaces them."""
    for source in session.sources:
        if source.key != "prices":
            continue
        if "prices" not in session.settings:
            return (about_prices.managed_prices_unusable(reason=source.value, source=source.source),)
        if _gives(_own_settings(tree) or {}, "prices"):
            return (about_prices.managed_prices_replaced(prices=source.value),)
    return ()


def _gives(settings: dict[str, Any], key: str) -> bool:
    """Return whether a scenario gives a setting. A key with no value is a key left out."""
    written = spelled(key, settings)
    return written is not None and settings[written] is not None


def _own_settings(tree: dict[str, Any]) -> dict[str, Any] | None:
    """Return what the scenario has under `settings`, or None if that is no mapping."""
    settings = tree.get(spelled("settings", tree) or "settings")
    if settings is None:
        return {}
    return settings if isinstance(settings, dict) else None
