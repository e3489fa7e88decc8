"""From a run to the numbers and names that are kept of it. No other text of a run reaches the store."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from wfsim.bill.run import Inspection
from wfsim.model.naming import phase_title, stem_of
from wfsim.model.run import Run, list_lengths
from wfsim.model.settings import Settings
from wfsim.records.files import modified_s
from wfsim.records.observations import Observation, observe
from wfsim.records.reader import RunReader
from wfsim.records.run_files import RunFiles
from wfsim.records.warnings import is_total_in_doubt
from wfsim.script.prompts.roles import role_of
from wfsim.store.observed import observation_as_json
from wfsim.store.projects import directory_in
from wfsim.store.runs import Stamp, StoredRun, StoredStage, Summary
from wfsim.store.schema import args_key, kept_name, name_key, script_key

_MOST_ARG_LISTS = 16
_SPELLED_NAME = re.compile(r"""\b(?:label|phase|title)['"]?\s*[:(]\s*['"`]([^'"`$\n]{1,120})""")


def read_summary(files: RunFiles, reader: RunReader, stamp: Stamp, settings: Settings) -> Summary | None:
    """Read a run, and return its rows, or None if nothing of it can be read.

    `files` are those in its project, and the reader may have more. A run that is not read whole is marked to be
    read again. Unlike `inspect`, this leaves out the main conversation, which can be huge.
    """
    reader.catch_up()
    if reader.is_blank:
        return None
    bill = Inspection(reader.run(settings))
    run = bill.run
    session = Path(files.sessions[0])
    observations = {observation.stage: observation for observation in observe(run)}
    wasted_usd = {waste.cause: waste.usd for waste in bill.wasted}
    row = StoredRun(
        id=kept_name(files.id),
        workflow=kept_name(run.name),
        script_key=script_key(run.script) if run.script else None,
        args_key=args_key(run.args),
        project=kept_name(session.parent.name),
        directory=_directory(session, files),
        session=kept_name(session.name),
        client=kept_name(run.client) if run.client else None,
        status=bill.status,
        started_at=run.started_at.timestamp() if run.started_at else modified_s(files.path),
        seconds=float(np.fmax(bill.seconds, 0)),
        is_relaunched=bool(run.last_launch_s > 0),
        agents=sum(stage.agents for stage in bill.stages),
        billed_tokens=bill.tokens.billed,
        displayed_tokens=bill.tokens.displayed or 0,
        usd=bill.usd,
        estimated_usd=_uncertain_usd(bill),
        failed_usd=wasted_usd["failed"],
        stopped_usd=wasted_usd["stopped"],
        repeated_usd=wasted_usd["repeated"],
        arg_lengths=json.dumps(_arg_lengths(run.args)),
        longest_list=_longest_list(run, observations),
        has_record=reader.record is not None,
        transcripts=reader.logged_agents,
        is_sampled=reader.is_sampled,
        stamp=stamp.files,
        reader="" if reader.is_sampled or reader.unread else stamp.reader,
    )
    return Summary(row, _stages(bill, observations, row.id))


def _directory(session: Path, files: RunFiles) -> str | None:
    """Return the directory in which the run was launched, if a transcript states it."""
    of_an_agent = next(iter(files.transcripts().values()), [])
    return directory_in(map(Path, [f"{session}.jsonl", *of_an_agent]), session.parent.name)


def _uncertain_usd(bill: Inspection) -> float:
    """Return the part of a bill that rests on inferred tokens or on an assumed price.

    The store keeps no warnings, so a bill that is off by an unknown amount is uncertain as a whole.
    """
    if is_total_in_doubt(bill.notices):
        return bill.usd
    ledger = bill.ledger
    is_assumed = np.array([tariff.source == "assumed" for tariff in ledger.tariffs], np.bool_)
    assumed_usd = float(ledger.request_usd[:, is_assumed[ledger.requests.tariff]].sum())
    return min(bill.estimated.usd + assumed_usd, bill.usd)


def _arg_lengths(args: Any) -> dict[str, int]:
    """Return the length of each list in a launch's args, by `name_key`."""
    kept = islice(list_lengths(args).items(), _MOST_ARG_LISTS)
    return {name_key(name): length for name, length in kept}


def _longest_list(run: Run, observations: Mapping[str, Observation]) -> int:
    totals = list(_arg_lengths(run.args).values())
    for observation in observations.values():
        totals.append(sum(max(answer.lists.values(), default=0) for answer in observation.answers))
    return max(totals, default=0)


def _stages(bill: Inspection, observations: Mapping[str, Observation], run_id: str) -> list[StoredStage]:
    run = bill.run
    spelled_keys = _spelled_keys(run.script or "")
    phases = _phases(run)
    usage = _usage(run)
    rows = []
    for place, stage in enumerate(bill.stages):
        key = name_key(stage.name)
        phase = phases.get(place)
        row = StoredStage(
            run=run_id,
            place=place,
            name=kept_name(stage.name) if key in spelled_keys else None,
            name_key=key,
            phase_key=name_key(phase) if phase else None,
            role=role_of(stage.name, phase),
            agents=stage.agents,
            usd=stage.usd,
            usage=json.dumps(usage[place], separators=(",", ":")),
            observation=observation_as_json(observations[stage.name]),
        )
        rows.append(row)
    return rows


def _spelled_keys(script: str) -> set[str]:
    """Return the keys of the names that a script gives outright, and not by way of a variable."""
    return {name_key(stem_of(text)) for text in _SPELLED_NAME.findall(script)}


def _phases(run: Run) -> dict[int, str | None]:
    """Return the phase that most of a stage's agents were in, by the stage's place."""
    agents = run.ledger.agents
    titles: dict[int, Counter[str | None]] = defaultdict(Counter)
    for stage, call in zip(agents.stage.tolist(), agents.call.tolist(), strict=True):
        titles[stage][phase_title(run.calls[call].phase)] += 1
    return {stage: counts.most_common(1)[0][0] for stage, counts in titles.items()}


def _usage(run: Run) -> list[list[dict[str, Any]]]:
    """Return, for each stage, its tokens and dollars at each tariff. The tokens go from input to output."""
    ledger = run.ledger
    stage_of_request = ledger.agents.stage[ledger.request_agent]
    usage: list[list[dict[str, Any]]] = [[] for _ in ledger.stages]
    used_pairs = set(zip(stage_of_request.tolist(), ledger.requests.tariff.tolist(), strict=True))
    for stage, tariff in sorted(used_pairs):
        is_own = (stage_of_request == stage) & (ledger.requests.tariff == tariff)
        entry = {
            "model": kept_name(ledger.tariffs[tariff].model),
            "is_fast": ledger.tariffs[tariff].is_fast,
            "requests": int(is_own.sum()),
            "tokens": [round(count) for count in ledger.requests.tokens[:, is_own].sum(axis=1).tolist()],
            "usd": round(float(ledger.request_usd[:, is_own].sum()), 8),
        }
        usage[stage].append(entry)
    return usage
