"""Lets a model size a script: the question for it, and the forms in which its answer may be given."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from wfsim.api.sources import read_source
from wfsim.model.errors import InputError
from wfsim.model.workflow import Workflow
from wfsim.script.answer import Answer, checked, with_answer
from wfsim.script.question import question_about
from wfsim.script.script import Script

Sizes: TypeAlias = str | PathLike[str] | Mapping[str, Any] | Answer
"""A model's answer: its file, its text, the object in it, or what `checked_sizes` has made of it."""


def question_for(workflow: Workflow) -> str:
    """Return the question that asks a model how much work a script's agents will do. Raises InputError."""
    return question_about(_as_script(workflow))


def checked_sizes(workflow: Workflow, sizes: Sizes) -> dict[str, float]:
    """Return the sound numbers in an answer, by the script's own `--set` names, and none of its other text.

    Raises InputError if there are none.
    """
    return checked(_as_answer(sizes), _as_script(workflow)).figures


def with_sizes(workflow: Workflow, sizes: Sizes) -> Script:
    """Return a script as an answer sizes it. Raises InputError if the answer has no figure that can be used."""
    return with_answer(_as_script(workflow), _as_answer(sizes))


def _as_script(workflow: Workflow) -> Script:
    if isinstance(workflow, Script):
        return workflow
    message = "only a script can be sized by a model. In a scenario, give a step `expect: {tool_calls: 12}`."
    raise InputError(message, at=workflow.origin)


def _as_answer(sizes: Sizes) -> Answer:
    """Text is an answer if it has a brace or several lines, and otherwise a file's name."""
    if isinstance(sizes, Answer):
        return sizes
    if isinstance(sizes, Mapping) or (
        isinstance(sizes, str) and ("{" in sizes or "\n" in sizes or not sizes)
    ):
        return Answer(sizes)
    return Answer.decoded(read_source(Path(sizes)), str(sizes))
