"""Sorts a real run's calls into the stages that a forecast of its script has.

The rules for names are in `model/naming`, and go by call site. No file says where in the script a call came
from, so this module infers that: from the labels that the script spells out, and from which calls came together.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from wfsim.model.naming import (
    MOST_STEMS,
    CallSite,
    Kind,
    StageNames,
    phase_title,
    stem_of,
    unlabelled_name,
)
from wfsim.script.prompts.roles import role_of

_TOGETHER_S = 0.05
"""Calls that are no further apart than this were made by one fan-out."""
_SPELLED_LABEL = re.compile(r"""\blabel['"]?\s*:\s*['"`]([^'"`$\n]{1,120})""")
_LABEL_FROM_DATA = re.compile(r"\blabel\s*:\s*\w+\.label\b")
"""In a script with `label: item.label`, a spelled label may be an item's and not a call site's."""
_START_OF_STRING = re.compile(r"""['"`]([^\W\d_]+)""")


class CallFacts(NamedTuple):
    """What a call's stage is inferred from."""

    label: str | None
    phase: str | None
    model: str | None
    """As the script wrote it."""
    is_model_known: bool
    """False for a call whose files would not say, such as one that never started."""
    agent_type: str | None
    prompt_head: str
    called_s: float


class _LabelWords:
    """The words with which a run's script and args could have begun a label."""

    def __init__(self, script: str | None, args: Any) -> None:
        self._has_script = script is not None
        self._spelled_stems = {stem_of(text) for text in _SPELLED_LABEL.findall(script or "")} - {""}
        self.stems_with_own_site = self._spelled_stems
        if _LABEL_FROM_DATA.search(script or ""):
            self.stems_with_own_site = set()
        self._first_words = set(_START_OF_STRING.findall(f"{script} {json.dumps(args, ensure_ascii=False)}"))

    def stem(self, label: str | None) -> str:
        """Return a label's stem without what came from an agent's answer, which no forecast can know."""
        stem = stem_of(label)
        words = stem.split("-")
        for count in range(len(words), 0, -1):
            start = "-".join(words[:count])
            if start in self._spelled_stems:
                return start
        first_word = re.split(r"[\W\d_]", stem, maxsplit=1)[0]
        if self._has_script and first_word not in self._first_words:
            return ""
        return stem


def stage_names(calls: Sequence[CallFacts], script: str | None, args: Any) -> list[str]:
    """Return the name of each call's stage."""
    wording = _LabelWords(script, args)
    stems = [wording.stem(call.label) for call in calls]
    kinds = _kinds(calls, stems)
    fan_out_of = _fan_outs(calls, stems, kinds, wording.stems_with_own_site)

    sites: dict[Hashable, CallSite] = {}
    site_keys = []
    for call, stem, kind in zip(calls, stems, kinds, strict=True):
        last_resort = ""
        if not (stem or kind.phase):
            last_resort = unlabelled_name(call.prompt_head, call.agent_type, role_of)
        key = (kind, fan_out_of.get((kind, stem), stem), last_resort)
        if key not in sites:
            last_resort = last_resort or unlabelled_name(call.prompt_head, call.agent_type, role_of)
            sites[key] = CallSite(kind, last_resort, is_side_by_side=(kind, stem) in fan_out_of)
        sites[key].stems[stem] = None
        site_keys.append(key)

    names = StageNames()
    stage_of = {key: names.add(site) for key, site in sites.items()}
    # Past the most stages that a workflow may have, calls join the first, as in a forecast.
    return [names.stages[stage_of[key].get(stem, 0)].name for key, stem in zip(site_keys, stems, strict=True)]


def _kinds(calls: Sequence[CallFacts], stems: Sequence[str]) -> list[Kind]:
    """Return each call's kind. A call whose model is unknown takes that of its first sibling."""
    families = [(phase_title(call.phase), stem) for call, stem in zip(calls, stems, strict=True)]
    model_of: dict[tuple[str | None, str], str | None] = {}
    for call, family in zip(calls, families, strict=True):
        if call.is_model_known:
            model_of.setdefault(family, call.model)
    kinds = []
    for call, (phase, stem) in zip(calls, families, strict=True):
        model = call.model if call.is_model_known else model_of.get((phase, stem))
        kinds.append(Kind(phase, model, call.agent_type))
    return kinds


def _fan_outs(
    calls: Sequence[CallFacts], stems: Sequence[str], kinds: Sequence[Kind], with_own_site: set[str]
) -> dict[tuple[Kind, str], int]:
    """Return a number for each kind and stem that seems to share its call site with other stems."""
    first_called_s: dict[Kind, dict[str, float]] = defaultdict(dict)
    for call, stem, kind in zip(calls, stems, kinds, strict=True):
        if stem and stem not in with_own_site:
            first_called_s[kind].setdefault(stem, call.called_s)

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
