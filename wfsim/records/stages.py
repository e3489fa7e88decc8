"""Sorts a real run's calls into the stages that a forecast of its script has.

The rules for names are in `model/naming`, and go by call site. No file says where in the script a call came
from, so this module infers that: from the labels that the script spells out, and from which calls came together.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from wfsim.model.naming import MOST_STEMS, CallSite, Kind, StageNames, phase_title, stem_of, unlabelled_name
from wfsim.records.agents import Call
from wfsim.records.transcript import PROMPT_HEAD_CHARS
from wfsim.script.prompts.roles import role_of

_TOGETHER_S = 0.05
"""Calls that are no further apart than this were made by one fan-out."""
_SPELLED_LABEL = re.compile(r"""\blabel['"]?\s*:\s*['"`]([^'"`$\n]{1,120})""")
_LABEL_FROM_DATA = re.compile(r"\blabel\s*:\s*\w+\.label\b")
"""In a script with `label: item.label`, a spelled label may be an item's and not a call site's."""
_START_OF_STRING = re.compile(r"""['"`]([^\W\d_]+)""")


def _stems(calls: Sequence[Call], script: str | None, args: Any, spelled_stems: set[str]) -> Iterator[str]:
    """Yield each label's stem without what came from an agent's answer, which no forecast can know."""
    first_words = set(_START_OF_STRING.findall(f"{script} {json.dumps(args, ensure_ascii=False)}"))
    for call in calls:
        stem = stem_of(call.label)
        spelled_starts = [start for start in spelled_stems if f"{stem}-".startswith(f"{start}-")]
        if spelled_starts:
            yield max(spelled_starts, key=len)
        elif script is None or re.split(r"[\W\d_]", stem, maxsplit=1)[0] in first_words:
            yield stem
        else:
            yield ""


def stage_names(calls: Sequence[Call], script: str | None, args: Any) -> list[str]:
    """Return the name of each call's stage."""
    spelled_stems = {stem_of(text) for text in _SPELLED_LABEL.findall(script or "")} - {""}
    with_own_site = set() if _LABEL_FROM_DATA.search(script or "") else spelled_stems
    stems = list(_stems(calls, script, args, spelled_stems))
    kinds = list(_kinds(calls, stems))
    fan_out_of = _fan_outs(calls, stems, kinds, with_own_site)

    sites: dict[Hashable, CallSite] = {}
    site_keys = []
    for call, stem, kind in zip(calls, stems, kinds, strict=True):
        last_resort = "" if stem or kind.phase else _name_by_prompt(call)
        key = (kind, fan_out_of.get((kind, stem), stem), last_resort)
        if key not in sites:
            last_resort = last_resort or _name_by_prompt(call)
            sites[key] = CallSite(kind, last_resort, is_side_by_side=(kind, stem) in fan_out_of)
        sites[key].stems[stem] = None
        site_keys.append(key)

    names = StageNames()
    stage_of = {key: names.add(site) for key, site in sites.items()}
    # Past the most stages that a workflow may have, calls join the first, as in a forecast.
    return [names.stages[stage_of[key].get(stem, 0)].name for key, stem in zip(site_keys, stems, strict=True)]


def _name_by_prompt(call: Call) -> str:
    return unlabelled_name((call.last.prompt or "")[:PROMPT_HEAD_CHARS], call.agent_type, role_of)


def _kinds(calls: Sequence[Call], stems: Sequence[str]) -> Iterator[Kind]:
    """Yield each call's kind. One whose files would not name a model takes that of its first sibling."""
    families = [(phase_title(call.phase), stem) for call, stem in zip(calls, stems, strict=True)]
    model_of: dict[tuple[str | None, str], str | None] = {}
    for call, family in zip(calls, families, strict=True):
        if call.last.meta:
            model_of.setdefault(family, call.model)
    for call, (phase, stem) in zip(calls, families, strict=True):
        model = call.model if call.last.meta else model_of.get((phase, stem))
        yield Kind(phase, model, call.agent_type)


def _fan_outs(
    calls: Sequence[Call], stems: Sequence[str], kinds: Sequence[Kind], with_own_site: set[str]
) -> dict[tuple[Kind, str], int]:
    """Return a number for each kind and stem that seems to share its call site with other stems."""
    first_called_s: dict[Kind, dict[str, float]] = defaultdict(dict)
    for call, stem, kind in zip(calls, stems, kinds, strict=True):
        if stem and stem not in with_own_site:
            first_called_s[kind].setdefault(stem, np.fmin(call.row.queued_s, call.attempts[0].started_s))

    fan_out_of = {}
    for kind, called_s in first_called_s.items():
        for number, siblings in enumerate(_sibling_stems(called_s)):
            for stem in siblings:
                fan_out_of[kind, stem] = number
    return fan_out_of


def _sibling_stems(called_s: dict[str, float]) -> list[list[str]]:
    """Return the groups of stems that were called together, that start alike, or that are too many to be work."""
    batches: list[list[str]] = []
    for stem, moment_s in called_s.items():
        if batches and abs(moment_s - called_s[batches[-1][-1]]) <= _TOGETHER_S:
            batches[-1].append(stem)
        else:
            batches.append([stem])
    groups = [batch for batch in batches if len(batch) > 1]

    by_first_word = defaultdict(list)
    for stem, *others in batches:
        if not others:
            by_first_word[stem.partition("-")[0]].append(stem)
    groups += [alike for alike in by_first_word.values() if len(alike) > 1]

    lone_stems = [alike[0] for alike in by_first_word.values() if len(alike) == 1]
    if len(lone_stems) > MOST_STEMS:
        groups.append(lone_stems)
    return groups
