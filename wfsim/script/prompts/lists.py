"""What the words of a prompt hint at about a list: how long it is, whether anything limits it, and its files.

Code is evidence, and prose is only a hint: words can be misread, so a length from here may lead the gate to ask,
and never to refuse. The rules are few on purpose. Each further one would be a new way to be wrong by far.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from wfsim.model.roles import COMMAND
from wfsim.script.prompts.nouns import are_alike, names_code, names_findings, singular
from wfsim.script.prompts.roles import GENERAL, Brief

_NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,2}|\d{1,9})"
_COUNT = re.compile(
    r"(?<![\w.,:#/$-])"
    r"(?:(?P<at_most>up to|at most|no more than|max(?:imum)?(?: of)?|top) "
    r"|(?P<roughly>(?:about|around|roughly|approximately) |~ ?)"
    r"|(?P<at_least>at least) |exactly )?"
    rf"(?P<low>{_NUMBER})(?: ?(?:-|–|to) ?(?P<high>{_NUMBER}))?"
    r"(?=(?P<following>(?: [a-z.][\w-]{0,30}){1,3}))",
    re.I,
)
_ROUGHNESS = 1.2
"""`About 60` is within this factor of 60."""
_MEASURES = ("words", "characters", "sentences", "lines", "paragraphs")
"""These say how long an entry is, and not how many there are."""

_EVERY = re.compile(r"\b(?:every|all)\b((?:[ \t]+\S+){1,4})", re.I)
_EVERY_OR_EACH = re.compile(r"\b(?:every|all|each)\b", re.I)
_ROLES_THAT_LOOK_UP = ("explore", "operate", COMMAND)
_ROLES_THAT_JUDGE = ("review", "verify")
_ROLES_THAT_MAKE = ("design", "implement")

_GLOB = re.compile(r"(?<![\w*/.{@-])[\w./@-]*\*[\w*./-]*(?:\{[\w,.]+\})?[\w*./-]*")
_WILDCARD_IN_A_PATH = re.compile(r"\*/|/[\w.-]*\*")
"""Tells a glob from a word in **bold**, and from a bare `*.ts`, which does not say in which folder."""
_ASKS_FOR_FILES = re.compile(r"\b(?:list|enumerate|find|count|return|collect|discover|glob)\b", re.I)
_LEAVING_OUT = re.compile(
    r"\b(?:exclud\w+|except|skip\w*|ignor\w+|drop|omit|leave out|but not|other than)\b.*", re.I
)
_ONLY_SOME = re.compile(
    r"\b(?:that|which|whose|with|containing|using|where|failing|untested|missing)\b", re.I
)
_CHANGES = re.compile(r"\b(?:diff|git status|changed|modified|touched|staged)\b", re.I)
_MOST_GLOBS = 24


class Count(NamedTuple):
    """What some words say of a list's length."""

    low: int
    high: int
    words: str
    """As they are written, for the report to quote."""
    is_bound: bool = False
    """They say only how long the list may be."""


def count_in(text: str, name: str, *, is_description: bool = False) -> Count | None:
    """Return the largest length that a text hints at for the list with this name.

    There is one pattern: a range or a qualified number, before the list's own noun. So `40-60 source files` and
    `up to 5 findings` count, and `ISO 27001 violations` and `2-3 sentences` do not. A list's description that
    opens with a count gives the noun itself.
    """
    counts = []
    for match in _COUNT.finditer(text):
        is_bare_number = match[0] == match["low"]
        phrase = _up_to_a_plural(match["following"])
        if is_bare_number or not phrase:
            continue
        noun = phrase[-1].lower()
        opens_description = is_description and match.start() == 0 and noun not in _MEASURES
        if opens_description or are_alike(noun, name):
            counts.append(_count_of(match, words=" ".join([match[0], *phrase])))
    possible = [count for count in counts if count.low <= count.high and count.high > 0]
    return max(possible, key=lambda count: (not count.is_bound, count.high), default=None)


def _up_to_a_plural(text: str) -> list[str]:
    """Return the words of a text up to its first plural, or none if it has no plural."""
    words = text.split()
    for place, word in enumerate(words):
        if word.isalpha() and singular(word.lower()) != word.lower():
            return words[: place + 1]
    return []


def _count_of(match: re.Match[str], words: str) -> Count:
    low = int(match["low"].replace(",", ""))
    high = int((match["high"] or match["low"]).replace(",", ""))
    if match["at_most"]:
        return Count(low, high, words, is_bound=True)
    if match["at_least"]:
        return Count(low, 2 * high, words)
    if match["roughly"] and not match["high"]:
        return Count(round(low / _ROUGHNESS), round(high * _ROUGHNESS), words)
    return Count(low, high, words)


def is_inventory(brief: Brief, name: str, description: str, *, is_lone: bool) -> bool:
    """Return whether a list is of things that exist, so that the world decides its length and not the agent.

    A lone list is if it is named for code, or its agent looks things up, or it is asked for every one. Real runs
    show how much each of several agents returns, so there it takes two of these signs.
    """
    if names_findings(name) and brief.role in _ROLES_THAT_JUDGE:
        return False
    looks_up = brief.role in _ROLES_THAT_LOOK_UP
    is_code = names_code(name) and brief.role not in _ROLES_THAT_MAKE
    if is_lone:
        may_look_up = looks_up or brief.role == GENERAL  # unknown must not be cheap
        return is_code or may_look_up or asks_for_all(brief, name, description)
    return looks_up and (is_code or _EVERY_OR_EACH.search(brief.text) is not None)


def asks_for_all(brief: Brief, name: str, description: str) -> bool:
    """Return whether a prompt, or the list's description, asks for every one of the things with this name."""
    return any(are_alike(phrase, name) for phrase in _EVERY.findall(f"{brief.text}\n{description}"))


def files_named(brief: Brief, description: str) -> tuple[tuple[str, ...], bool]:
    """Return the globs spelt out where a list is asked for, such as `src/**/*.ts`, and whether it wants only some."""
    if _CHANGES.search(f"{brief.text}\n{description}"):
        return (), True  # the files that exist say nothing of how many have changed
    asking = [sentence for sentence in brief.text.split("\n") if _ASKS_FOR_FILES.search(sentence)]
    for sentence in [*asking, description]:
        wanted = _LEAVING_OUT.sub("", sentence)
        globs = [glob for glob in _GLOB.findall(wanted) if _WILDCARD_IN_A_PATH.search(glob)]
        if globs:
            plain = dict.fromkeys(glob.rstrip(".").removeprefix("./") for glob in globs)
            return tuple(plain)[:_MOST_GLOBS], bool(_ONLY_SOME.search(wanted))
    return (), False
