"""From a run to the numbers and names that are kept of it. No other text of a run reaches the store."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from wfsim.bill.run import Inspection
from wfsim.model.arrays import Bools
from wfsim.model.ledger import Ledger
from wfsim.model.naming import phase_title, stem_of
from wfsim.model.run import arg_lengths
from wfsim.model.settings import Settings
from wfsim.records.files import modified_s
from wfsim.records.observations import Observation, observe
from wfsim.records.reader import RunReader
from wfsim.records.run_files import RunFiles
from wfsim.script.prompts.roles import role_of
from wfsim.store.observed import observation_as_json
from wfsim.store.projects import directory_in
from wfsim.store.runs import StoredRun, StoredStage, Summary
from wfsim.store.schema import args_key, kept_name, name_key, script_key

_MOST_ARG_LISTS = 16
_SPELLED_NAME = re.compile(r"""\b(?:label|phase|title)['"]?\s*[:(]\s*['"`]([^'"`$\n]{1,120})""")
_DOUBTS_ABOUT_TOTAL = (
    "unpriced_agents",
    "unpriced_forks",
    "own_sessions",
    "skipped_lines",
    "short_transcripts",
    "cache_counted_twice",
)
"""The warnings that a bill may be off by an amount that nothing estimates."""


def read_summary(
    files: RunFiles, reader: RunReader, settings: Settings, stamp: str = "", release: str = ""
) -> Summary | None:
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
    arg_lists = islice(arg_lengths(run.args).items(), _MOST_ARG_LISTS)
    kept_lengths = {name_key(name): length for name, length in arg_lists}
    of_an_agent = next(iter(files.transcripts().values()), [])
    row = StoredRun(
        id=kept_name(files.id),
        workflow=kept_name(run.name),
        script_key=script_key(run.script) if run.script else None,
        args_key=args_key(run.args),
        project=kept_name(session.parent.name),
        directory=directory_in(map(Path, [f"{session}.jsonl", *of_an_agent]), session.parent.name),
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
        arg_lengths=json.dumps(kept_lengths),
        longest_list=max([*kept_lengths.values(), *map(_entries_returned, observations.values())], default=0),
        has_record=reader.record is not None,
        transcripts=reader.logged_agents,
        is_sampled=reader.is_sampled,
        stamp=stamp,
        reader="" if reader.is_sampled or reader.unread else release,
    )
    return Summary(row, list(_stages(bill, observations, row.id)))


def _uncertain_usd(bill: Inspection) -> float:
    """Return the part of a bill that rests on inferred tokens or on an assumed price.

    The store keeps no warnings, so a bill that is off by an unknown amount is uncertain as a whole.
    """
    if any(notice.code in _DOUBTS_ABOUT_TOTAL for notice in bill.notices):
        return bill.usd
    ledger = bill.ledger
    is_assumed = np.array([tariff.source == "assumed" for tariff in ledger.tariffs], np.bool_)
    assumed_usd = float(ledger.request_usd[:, is_assumed[ledger.requests.tariff]].sum())
    return min(bill.estimated.usd + assumed_usd, bill.usd)


def _entries_returned(observation: Observation) -> int:
    """Return the entries of the longest list of each of a stage's answers, together."""
    return sum(max(answer.lists.values(), default=0) for answer in observation.answers)


def _stages(bill: Inspection, observations: Mapping[str, Observation], run_id: str) -> Iterator[StoredStage]:
    """Yield each stage's row. It has the phase of most of its agents, and a name that the script gives outright."""
    run = bill.run
    agents = run.ledger.agents
    spelled_keys = {name_key(stem_of(text)) for text in _SPELLED_NAME.findall(run.script or "")}
    stage_of_request = agents.stage[run.ledger.request_agent]
    for place, stage in enumerate(bill.stages):
        key = name_key(stage.name)
        phase = mode(phase_title(run.calls[call].phase) for call in agents.call[agents.stage == place])
        usage = _usage(run.ledger, is_own=stage_of_request == place)
        yield StoredStage(
            run=run_id,
            place=place,
            name=kept_name(stage.name) if key in spelled_keys else None,
            name_key=key,
            phase_key=name_key(phase) if phase else None,
            role=role_of(stage.name, phase),
            agents=stage.agents,
            usd=stage.usd,
            usage=json.dumps(list(usage), separators=(",", ":")),
            observation=observation_as_json(observations[stage.name]),
        )


def _usage(ledger: Ledger, is_own: Bools) -> Iterator[dict[str, Any]]:
    """Yield the tokens and dollars of some requests at each tariff. The tokens go from input to output."""
    for place, tariff in enumerate(ledger.tariffs):
        rows = np.flatnonzero(is_own & (ledger.requests.tariff == place))
        if len(rows):
            yield {
                "model": kept_name(tariff.model),
                "is_fast": tariff.is_fast,
                "requests": len(rows),
                "tokens": [round(count) for count in ledger.requests.tokens[:, rows].sum(axis=1).tolist()],
                "usd": round(float(ledger.request_usd[:, rows].sum()), 8),
            }
