"""What the real files of the working folder say of a script's lists, and of what its agents must read."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import islice

from wfsim.model.inputs import Source
from wfsim.model.quantity import FileCount, Quantity, Unit, WorkingFolder
from wfsim.script.discover.inputs import ScriptInput
from wfsim.script.discover.outline import Outline
from wfsim.script.plan.layout import layout_of
from wfsim.script.plan.pool import Pool
from wfsim.script.sandbox.execution import Setup

LEAST_SHARE_OF_A_SUBSET = 0.1
"""A prompt that wants only some of the files, such as those that import something, gets from this share to all."""

_PATH = re.compile(r"(?<![\w./@\[\]-])[\w./@\[\]-]{1,300}\.\w{1,10}(?![\w/])")
_MOST_PATHS = 5_000
_PATHS_TRIED_FIRST = 100


def with_listed_files(outline: Outline, folder: WorkingFolder) -> Outline:
    """Return the outline with a count of real files for each list whose prompt names some."""
    inputs = []
    for one in outline.inputs:
        files = folder.look_for(one.globs) if _awaits_a_count(one) else None
        # "Every JavaScript file" does not mean the script itself and its drafts, and they must not bound the job.
        if files and not files.are_all_workflows:
            inputs.append(_counted(one, files))
        else:
            inputs.append(one)
    return replace(outline, inputs=tuple(inputs))


def _awaits_a_count(one: ScriptInput) -> bool:
    """Whether a lone agent lists files, and the script says no more of their number than a bound."""
    if not one.globs or one.quantity.unit is not Unit.COUNT:
        return False
    is_only_bounded = one.max_items is not None and one.quantity.high >= one.max_items
    return one.is_open_ended or is_only_bounded


def _counted(one: ScriptInput, files: FileCount) -> ScriptInput:
    """Return a list with the length that real files give it, within the bound of its schema."""
    low = high = files.files
    if one.is_subset:
        low = max(round(LEAST_SHARE_OF_A_SUBSET * high), 1)
    if one.max_items is not None:
        low = min(low, one.max_items)
        high = min(high, one.max_items)
    quantity = Quantity(low, high, Unit.COUNT, files=files)
    return replace(one, quantity=quantity, source=Source.FILES, is_open_ended=False)


def item_tokens_of_lists(outline: Outline, inputs: Iterable[ScriptInput]) -> dict[str, float]:
    """Return, for each stage that is the first to get a list of real files, the tokens of one of them."""
    tokens = {}
    for one in inputs:
        if one.quantity.files and one.effect:
            first_consumer = next(iter(one.effect))
            tokens[outline.naming.name_at(first_consumer)] = one.quantity.files.tokens_each
    return tokens


def item_tokens_of_prompts(outline: Outline, folder: WorkingFolder) -> dict[str, float]:
    """Return, for each stage whose prompts hand out real files by name, the tokens of them for each item."""
    tokens_of = cache(folder.tokens_of)
    in_args = _paths_in(json.dumps(outline.args, ensure_ascii=False))
    in_script = _paths_in(outline.program.main.text)
    # Most scripts name no real file, and need no execution to show that.
    first_paths = [*in_args[:_PATHS_TRIED_FIRST], *in_script[:_PATHS_TRIED_FIRST]]
    if not any(map(tokens_of, first_paths)):
        return {}

    execution = Pool(outline, outline.inputs, Setup(outline.args, outline.fixed)).executed(0)
    layout = layout_of(execution, outline.naming)
    _, _, _, items = layout.sizes
    paths_by_call: dict[int, list[set[str]]] = defaultdict(list)
    for stage, prompt in zip(layout.stage.tolist(), execution.prompts, strict=True):
        paths_by_call[stage].append(set(_paths_in(prompt)))

    tokens = {}
    for stage, calls in paths_by_call.items():
        # A file that every prompt of a stage names, and no arg does, is background and may never be opened.
        background = set.intersection(*calls) - set(in_args)
        total = sum(tokens_of(path) or 0 for paths in calls for path in sorted(paths - background))
        if total:
            tokens[outline.naming.stages[stage].name] = total / items[layout.stage == stage].sum()
    return tokens


def _paths_in(text: str) -> list[str]:
    """Return the words of a text that could be the path of a file, each once."""
    return list(dict.fromkeys(found[0] for found in islice(_PATH.finditer(text), _MOST_PATHS)))
