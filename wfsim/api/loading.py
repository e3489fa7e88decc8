"""From what a user names to a Workflow: a file, a bundled scenario or a saved workflow."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from os.path import expanduser, isfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from wfsim.api.budgets import with_shares, without_shares
from wfsim.api.sources import find_saved, find_source, read_source
from wfsim.claude.folders import project_of_saved, repository_root
from wfsim.claude.model_pricing import organisation_prices
from wfsim.model.client import BUILT_IN_AGENT_TYPES, BUILT_IN_WORKFLOWS
from wfsim.model.errors import InputError
from wfsim.model.overrides import set_flag
from wfsim.model.run import Run
from wfsim.model.workflow import Session, Workflow
from wfsim.notices import about_prices
from wfsim.repo.folder import Folder
from wfsim.scenario.bundled import bundled
from wfsim.scenario.document import Document

if TYPE_CHECKING:
    from wfsim.api.sizing import Sizes
    from wfsim.script.script import Script

PathOrName: TypeAlias = str | PathLike[str]
Values: TypeAlias = Mapping[str, Any]
"""What `--set` takes: `{"files": 40, "verify.model": "haiku"}`."""

SCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".ts")

T = TypeVar("T")


def load(
    source: PathOrName,
    values: Values | None = None,
    *,
    args: Any = None,
    sizes: Sizes | None = None,
    pilots: PathOrName | Run | Iterable[PathOrName | Run] = (),
    history: bool | None = None,
) -> Workflow:
    """Read a scenario or a script, by its path, or by the name of a bundled scenario or a saved workflow.

    `args` are a script's arguments, and `sizes` is a model's answer to `size_question`. `pilots` are real runs that
    sharpen the forecast. With `history`, so do the earlier runs of the current directory's project, which it reads
    and may add to the store. It is on for a script and off for a scenario, unless given. Raises InputError.
    """
    path = find_source(str(source))
    content = read_source(path)
    pilots = listed(pilots)
    is_script = path.suffix.lower() in SCRIPT_SUFFIXES
    is_built_in = path.stem in BUILT_IN_WORKFLOWS
    if history is None:
        history = is_script
    if is_script:
        workflow = load_script(content, str(path), values, args=args, origin=str(source), history=False)
    elif is_built_in and path in bundled().values():
        workflow = _load_built_in_here(path.stem, values or {})
    elif args is not None and not is_built_in:  # their args do not change their size
        raise InputError(
            "this is for scripts. Change a scenario's inputs with --set NAME=VALUE.", at="--args"
        )
    else:
        name = path.name if path in bundled().values() else str(path)
        workflow = _read_scenario_here(Document(name, content), str(source), values)
    return _narrowed(workflow, sizes, cwd=Path.cwd(), history=history, pilots=pilots)


def loads(text: str, values: Values | None = None) -> Workflow:
    """Read a scenario from its YAML text. Raises InputError."""
    return _read_scenario_here(Document("scenario", text.encode(errors="replace")), "scenario", values)


def load_script(
    content: bytes,
    name: str,
    values: Values | None = None,
    *,
    args: Any = None,
    sizes: Sizes | None = None,
    cwd: Path | None = None,
    session_model: str | None = None,
    origin: str | None = None,
    history: bool = True,
) -> Workflow:
    """Run a workflow script in the sandbox, under the Claude Code settings that apply in `cwd`.

    If `name` is the path of another project's saved workflow, it has that project's settings. With `history`, it
    learns from the earlier runs of the project at `cwd`.
    """
    from wfsim.claude.settings import read_claude_settings

    cwd = cwd or Path.cwd()
    session = read_claude_settings(project_of_saved(cwd / name, cwd), model=session_model)
    others = without_shares(values or {})
    read = read_launched_script(content, name, others, args=args, cwd=cwd, session=session, origin=origin)
    return _narrowed(with_shares(read, values or {}), sizes, cwd=cwd, history=history)


def load_alike(sources: Sequence[T], load: Callable[[T, bool | None], Workflow]) -> list[Workflow]:
    """Return what `load(source, history)` gives for each source, with history only if all would get the same.

    A script learns most from the runs of its own name, and a scenario learns nothing. One row would then be
    measured and the other guessed, and the error of the guess would pass for a saving.
    """
    from wfsim.notices import about_history

    workflows = [load(source, None) for source in sources]
    footings = {(workflow.name, workflow.earlier_runs) for workflow in workflows}
    if len(footings) <= 1 or not any(workflow.earlier_runs for workflow in workflows):
        return workflows
    return [load(source, False).with_notices(about_history.history_unequal()) for source in sources]


def listed(given: Any) -> tuple[Any, ...]:
    """Return an argument that may be one name, path, run or workflow, or several, as a tuple."""
    if isinstance(given, str | PathLike | Run | Workflow):
        return (given,)
    return tuple(given)


def _narrowed(
    workflow: Workflow, sizes: Sizes | None, *, cwd: Path, history: bool, pilots: Sequence[Any] = ()
) -> Workflow:
    """Return the workflow with a model's sizes, and then with what real runs show."""
    if sizes is not None:
        from wfsim.api.sizing import with_sizes

        workflow = with_sizes(workflow, sizes)
    if not (pilots or history):
        return workflow
    from wfsim.learning.informed import informed

    return informed(workflow, cwd=cwd, history=history, pilots=pilots)


def read_launched_script(
    content: bytes,
    name: str,
    values: Mapping[str, Any] | None,
    *,
    args: Any,
    cwd: Path,
    session: Session,
    origin: str | None = None,
    infer_args: bool = True,
    announced_types: Collection[str] = (),
) -> Script:
    """Return the workflow that a script describes if it is launched in `cwd`. Raises InputError.

    Without `infer_args`, args of None mean that the launch has none. `announced_types` are the agent types
    that a running session has listed.

    The client refuses an unknown agent type, or a worktree outside git, at no cost. Unless a running session
    has said which types it has, such calls are priced all the same: the script may be meant for another
    folder, and must not look free.
    """
    from wfsim.notices import about_source
    from wfsim.script.reading import read_script

    defined_types = {*BUILT_IN_AGENT_TYPES, *session.settings.get("agent_types", ())}
    is_git_repository = repository_root(cwd) is not None
    script = read_script(
        content,
        name,
        origin or name,
        args=args,
        infer_args=infer_args,
        settings=session.settings,
        sources=session.sources,
        find_workflow=partial(_saved_workflow, cwd),  # a script is pickled with both
        find_script=partial(_script_file, cwd),
        agent_types={*defined_types, *announced_types},
        is_git_repository=is_git_repository,
        is_place_sure=bool(announced_types),
        folder=Folder(cwd),
    )

    if announced_types:
        with_no_file = set(announced_types) - defined_types
        if unread := [own for own in _types_that_choose_the_model(script) if own in with_no_file]:
            script = script.with_notices(about_prices.agent_types_with_no_file(agent_types=unread))
    else:
        types = dict.fromkeys(stage.options.agent_type for stage in script.stages)
        if missing := [own for own in types if own and own not in defined_types]:
            script = script.with_notices(about_source.unknown_agent_type(agent_types=missing))
        if not is_git_repository and any(stage.options.isolation == "worktree" for stage in script.stages):
            script = script.with_notices(about_source.no_repository())
    return script.with_instructions(session.instructions).with_values(values or {})


def _saved_workflow(cwd: Path, name: str) -> tuple[bytes, str] | None:
    """Return the content and the file of what `workflow(name)` runs, if it is here."""
    path = find_saved(name, cwd)
    return (read_source(path), str(path)) if path else None


def _script_file(cwd: Path, written: str) -> tuple[bytes, str] | None:
    """Return the content and the file of what `workflow({scriptPath})` runs, if it is here."""
    path = cwd / expanduser(written)  # noqa: PTH111
    # Reading a pipe would never end.
    return (read_source(path), str(path)) if isfile(path) else None  # noqa: PTH113


def _types_that_choose_the_model(workflow: Workflow) -> list[str]:
    """Return the agent types of the stages that name no model of their own."""
    types = [stage.options.agent_type for stage in workflow.stages if not stage.options.model]
    return [name for name in dict.fromkeys(types) if name]


def load_built_in(name: str, values: Values, session: Session) -> Workflow:
    """Read the scenario that stands for one of Claude Code's own workflows, as this session would run it."""
    from wfsim.scenario.reading import read_scenario

    path = bundled()[name]
    scenario = read_scenario(Document(path.name, read_source(path)), name, values, session=session)
    return scenario.with_instructions(session.instructions)


def _load_built_in_here(name: str, values: Values) -> Workflow:
    """Read one of Claude Code's own workflows under the settings of the current folder, as a script is read.

    Like any scenario, it does not go by this machine's CPUs.
    """
    from wfsim.claude.settings import read_claude_settings

    session = read_claude_settings(Path.cwd(), counts_cpus=False)
    strict = replace(session, settings={**session.settings, "unknown_models_like": None})
    with suppress(InputError):  # the session itself has a model with no known price
        load_built_in(name, {}, strict)
        session = strict  # so that a slip in a flag's model is an error
    return with_shares(load_built_in(name, without_shares(values), session), values)


def _read_scenario_here(document: Document, origin: str, values: Values | None) -> Workflow:
    """Read a scenario with all that it takes from this machine: the files that it counts, and the prices."""
    from wfsim.scenario.reading import read_scenario  # neither a script nor a bill should wait for it

    count_files = Folder(Path.cwd()).count
    others = without_shares(values or {})
    scenario = read_scenario(document, origin, others, count_files=count_files, session=organisation_prices())
    return _with_unread_definitions(with_shares(scenario, values or {}))


def _with_unread_definitions(scenario: Workflow) -> Workflow:
    """Return a scenario with a warning for each agent type that is only a label in it, but has a model here."""
    labels = [
        name for name in _types_that_choose_the_model(scenario) if name not in scenario.settings.agent_types
    ]
    if not labels:
        return scenario
    from wfsim.claude.agents import read_agent_types

    definitions = read_agent_types(Path.cwd(), plugins=[])
    notices = []
    for name in labels:
        model = definitions.get(name, {}).get("model")
        if model and model != "inherit":
            flag = set_flag(f"agent_types.{name}.model", model)
            notices.append(about_prices.agent_type_in_scenario(agent_type=name, model=model, flag=flag))
    return scenario.with_notices(*notices)
