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
from wfsim.model.inputs import Assumption, Input, Source
from wfsim.model.notice import Notice
from wfsim.model.overrides import Flag, Overrides, address
from wfsim.model.plan import Plan
from wfsim.model.quantity import CountFiles, FileCount, Unit, no_files, parse_quantity, pattern_in
from wfsim.model.workflow import NO_SESSION, Session, Workflow
from wfsim.notices import about_prices, about_source
from wfsim.scenario import checks
from wfsim.scenario.document import Document
from wfsim.scenario.expansion import expand
from wfsim.scenario.language import AgentStep, PipelineStep, RepeatStep, ScenarioFile, Step
from wfsim.scenario.outline import Outline, batch_of, can_resize
from wfsim.scenario.threads import Amounts, Resize

_INPUT_UNITS = (Unit.NUMBER, Unit.COUNT, Unit.SHARE, Unit.SECONDS, Unit.USD, Unit.TOKENS)
_COUNT_KEYS = ("count", "pipeline", "cap", "repeat", "peragent")
# `--set AGENT.KEY` hands these keys to the nearest such step around the agent.
_PIPELINE_KEYS = ("pipeline", "keep", "cap", "peragent")
_REPEAT_KEYS = ("repeat", "untildry", "decay")


@dataclass(frozen=True, kw_only=True, eq=False)
class Scenario(Workflow):
    """A workflow whose plans come from unrolling the steps of a scenario file."""

    file: ScenarioFile
    read_again: Callable[[Mapping[str, Any], Mapping[str, Input]], Scenario] = field(repr=False)
    """Builds the same scenario again, with other `values` and `givens`."""
    resize: Resize | None = None
    """What `resized` has asked for."""

    def plan(self, draws: Draws, failures: Failures, *, limits: bool = True) -> Plan:
        """Return the graph of each trial."""
        return expand(Amounts(self, self._outline, draws, failures, self.resize), limits)

    @property
    def has_fixed_shape(self) -> bool:
        """Whether every trial has the same calls."""
        return self._outline.is_fixed()

    def as_written(self) -> Self:
        """Return the scenario without what `--set` has changed of how its items are shared among agents."""
        batches = filter(None, map(batch_of, self._outline.steps))
        names = ["per_agent", *(batch.input for batch in batches if batch.input)]
        kept = {key: value for key, value in self.values.items() if not spelled(key.split(".")[-1], names)}
        return cast(Self, self.read_again(kept, self.givens))

    def resized(self, most: int, *, batched: bool) -> Self | None:
        """Return the scenario with its outermost steps cut to this size, or None if none can be."""
        if any(can_resize(step) or isinstance(step, RepeatStep) for step in self._outline.steps):
            return replace(self, resize=Resize(most, batched))
        return None

    def _read_again(self, values: Mapping[str, Any], givens: Mapping[str, Input]) -> Self:
        return cast(Self, replace(self.read_again(values, givens), resize=self.resize))

    @cached_property
    def _outline(self) -> Outline:
        return Outline(self.file)

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields alone, since the outline would be wrong in another process."""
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
    tree = _top_level(document)
    own_settings = _own_settings(tree)
    tree = _under_session(tree, own_settings, session)
    flags = Overrides(tree)
    locate: Locate = document.problem_at
    # The workflow itself applies a stage's usage, which needs no other reading of the file.
    givens = {key: one for key, one in (givens or {}).items() if ".usage." not in key}
    as_written = None
    if values or givens:
        as_written = _validated(tree, locate, _any_files)
        beneath = _overridden(tree, as_written, {key: one.quantity for key, one in givens.items()})
        flags = _overridden(beneath.tree, as_written, values or {})
        locate = partial(_problem_after_flags, document, flags)
    outline = _validated(flags.tree, locate, count_files)
    return Scenario(
        name=outline.file.name or PurePath(document.name).stem,
        origin=origin,
        settings=outline.file.settings,
        stages=outline.stages(as_written or outline),
        inputs={key: _with_source(one, outline, flags, givens) for key, one in outline.inputs().items()},
        work_unit=outline.work_unit(),
        factors=outline.factors(),
        own_assumptions=tuple(_sources_in_force(own_settings, session, flags)),
        own_notices=(*_unused_inputs(flags.tree, outline.file), *_unapplied_prices(own_settings, session)),
        file=outline.file,
        values=dict(values or {}),
        read_again=partial(read_scenario, document, origin, count_files=count_files, session=session),
    )


def _with_source(one: Input, outline: Outline, flags: Overrides, givens: Mapping[str, Input]) -> Input:
    """Return an input of the file, with the source of whatever has replaced its value."""
    if one.quantity.files:
        return replace(one, source=Source.FILES)
    # A scenario's author has written all that is neither an input nor a list, such as `usage`, on purpose.
    if not (one.is_named or one.stage):
        return replace(one, source=Source.YOURS)
    path = ("inputs", one.key) if one.is_named else _path_of(one.key, outline)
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


def _validated(tree: dict[str, Any], locate: Locate, count_files: CountFiles) -> Outline:
    """Return the tree as models, with every check made. Raises InputError."""
    tree = _with_file_counts(tree, count_files, locate)
    outline = Outline(validate(ScenarioFile, tree, locate, _input_texts(tree, locate)))
    problems = [locate(path, error) for path, error in islice(checks.problems(outline), MOST_PROBLEMS)]
    if problems:
        raise InputError(*problems)
    return outline


def _with_file_counts(tree: Any, count_files: CountFiles, locate: Locate, path: KeyPath = ()) -> Any:
    """Return a copy of a scenario's tree with a FileCount for each `glob:`. Raises InputError."""
    pattern = pattern_in(tree)
    if pattern is not None and _holds_a_count(path):
        try:
            return count_files(pattern)
        except BadValueError as error:
            raise InputError(locate(path, error)) from None
    if isinstance(tree, dict):
        return {key: _with_file_counts(part, count_files, locate, (*path, key)) for key, part in tree.items()}
    if isinstance(tree, list):
        return [_with_file_counts(part, count_files, locate, (*path, n)) for n, part in enumerate(tree)]
    return tree


def _holds_a_count(path: KeyPath) -> bool:
    """Return whether a path leads to a count. Elsewhere, as in a description, `glob:` is plain text."""
    keys = [fold(str(key)) for key in path[-2:]]
    return len(keys) == 2 and (keys[0] in ("inputs", "returns") or keys[1] in _COUNT_KEYS)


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


def _unused_inputs(tree: dict[str, Any], file: ScenarioFile) -> list[Notice]:
    """Return a notice for each input that no value in the file names."""
    named = {fold(str(value)) for value in _scalars(tree)}
    return [about_source.unused_input(key=name) for name in file.inputs if fold(name) not in named]


def _scalars(tree: Any) -> Iterator[Any]:
    """Yield every value in nested dicts and lists."""
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, list):
        for part in tree:
            yield from _scalars(part)
    else:
        yield tree


def _overridden(tree: dict[str, Any], outline: Outline, values: Mapping[str, Any]) -> Overrides:
    """Return a file's tree with the values applied. Raises InputError for a key that points to nothing."""
    overrides = Overrides(tree)
    for key, value in values.items():
        flag = Flag(key, value)
        try:
            overrides.apply(flag, _path_of(key, outline))
        except BadValueError as error:
            raise InputError(flag.problem(error)) from None
    return overrides


def _path_of(key: str, outline: Outline) -> KeyPath:
    """Return the path in the file that a flag's key points to. Raises BadValueError."""
    target = address(key, list(outline.file.inputs), list(outline.stage_of))
    if target.section != "agents":
        return (target.section, *target.path)

    name, *keys = target.path
    agent = outline.agents[outline.stage_of[name]]
    first_key = fold(keys[0])
    if first_key == "expect" and spelled(key.rpartition(".")[2], agent.returns) and "expect." not in key:
        return (*outline.path(agent), "returns", keys[-1])  # a list that is named `minutes`
    step = _step_with_key(first_key, agent, outline)
    if first_key not in step.key_names() and spelled(keys[0], agent.returns):
        return (*outline.path(agent), "returns", *keys)
    return (*outline.path(step), *keys)


def _step_with_key(key: str, agent: AgentStep, outline: Outline) -> Step:
    """Return the step that `AGENT.KEY` changes. Raises BadValueError if the agent is inside none of its kind."""
    pipelines = [step for step in outline.outwards(agent) if isinstance(step, PipelineStep)]
    loops = [step for step in outline.outwards(agent) if isinstance(step, RepeatStep)]
    if key == "peragent" and (agent.per_agent or (agent.count and not pipelines)):
        return agent  # it batches its own `count`
    if key in _PIPELINE_KEYS:
        if not pipelines:
            raise BadValueError(f"`{agent.agent}` is not inside a `pipeline`.")
        return pipelines[0]
    if key in _REPEAT_KEYS:
        if not loops:
            raise BadValueError(f"`{agent.agent}` is not inside a `repeat`.")
        return loops[0]
    return agent


def _own_settings(tree: dict[str, Any]) -> set[str]:
    """Return the folded keys of the settings that a scenario gives. A key with no value is a key left out."""
    settings = tree.get(spelled("settings", tree) or "settings")
    if not isinstance(settings, dict):
        return set()
    return {fold(key) for key, value in settings.items() if value is not None}


def _under_session(tree: dict[str, Any], own_settings: set[str], session: Session) -> dict[str, Any]:
    """Return a scenario's tree, with the session's value for each setting that it leaves out."""
    inherited = {key: value for key, value in session.settings.items() if fold(key) not in own_settings}
    section = spelled("settings", tree) or "settings"
    written = tree.get(section)
    is_faulty = not isinstance(written, dict | None)  # the check of the file will say so
    if is_faulty or not inherited:
        return tree
    kept = {key: value for key, value in (written or {}).items() if not spelled(key, inherited)}
    return {**tree, section: inherited | kept}


def _sources_in_force(own_settings: set[str], session: Session, flags: Overrides) -> Iterator[Assumption]:
    """Yield the sources of the session's values that neither the scenario, as written, nor a flag replaces."""
    for source in session.sources:
        path = source.key.split(".")
        if fold(path[0]) not in own_settings and not flags.flag_at(("settings", *path)):
            yield source


def _unapplied_prices(own_settings: set[str], session: Session) -> Iterator[Notice]:
    """Yield a warning if the organisation has prices, and they cannot be used or the scenario replaces them."""
    for source in session.sources:
        if source.key == "prices" and "prices" not in session.settings:
            yield about_prices.managed_prices_unusable(reason=source.value, source=source.source)
        elif source.key == "prices" and "prices" in own_settings:
            yield about_prices.managed_prices_replaced(prices=source.value)
