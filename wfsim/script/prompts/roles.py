"""The kind of work that a prompt asks for, or that a name tells of.

A prompt is read without the text that stages share, and the verb of its first order gives the role.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import dropwhile
from operator import itemgetter
from typing import NamedTuple, TypeVar

from wfsim.model.roles import COMMAND
from wfsim.script.prompts.nouns import names_files, names_findings, word_set, words_of

GENERAL = "general"

_BEGINNINGS = {
    "verify": "verif valid refut confirm skeptic sceptic judge vote voter panel check recheck reverif factcheck "
    "adjudic arbit challeng disprov falsif repro score scoring grade grading rate rank classif triage test retest "
    "qa gate prove referee "
    "验证 驗證 查核 评审 評審 打分 検証 검증 심사",
    "review": "review rereview audit critic critiq inspect hunt find scan sweep lint red redteam adversar lens assess "
    "evaluat analy diagnos proofread secur examin "
    "审查 審查 审计 レビュー 리뷰 감사 점검",
    "explore": "explor discover scout map survey inventor list enumerat locat detect scope scoping recon understand "
    "read study investigat gather collect extract census context orient count identif "
    "explain mine trace 调查 探索",
    "research": "research search fetch lookup 研究 调研 調査",
    "implement": "implement impl fix repair build write rewrit edit refactor migrat port apply patch code coder "
    "creat generat scaffold develop updat convert translat remediat revis resolv transform add remove delete "
    "rename replace upgrad debug 修复 实现 実装 구현",
    "operate": "commit push merge deploy publish release install setup cleanup clean run exec persist save load "
    "preflight bootstrap archive record ship upload git",
    "design": "design plan architect propos spec draft outline ideat brainstorm decompos strateg split partition "
    "设计 設計 설계",
    "synthesize": "synth report summar final aggregat consolidat dedup combin compil digest conclu verdict "
    "assembl reconcil 总结 汇总 總結 종합",
}
"""By role: how the words that tell of it begin."""
_SHORT = 4
"""A beginning of this length or less must be the whole word, give or take an ending."""
_ENDING = r"(?:s|es|e?d|\w?ers?|\w?ing)?$"

Key = TypeVar("Key", bound=Hashable)

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。]+")
_CLAUSE_END = re.compile(r"[,;:—]\s|\s(?:and|then|--?)\s")
_HEADING = re.compile(r"\W*\w+(?: \w+)?\W?:(?:\s|$)")
_ASIDE = re.compile(r'\([^()]*\)|"[^"]*"')
_FORBIDDING = re.compile(r"\b(?:do not|don['’]t|never|must not|without|avoid)\b.*", re.I)
_QUOTED = re.compile(r"`[^`]*`")
_PATH = re.compile(r"\S*\w[/.]\w\S*")
_LEAD_IN = word_set(
    "please now first next finally also then and only just you your task job goal mission is to will must "
    "should need try hard step the"
)
_VAGUE_VERBS = word_set(
    "do perform conduct run write create generate produce make build give provide return report find list "
    "identify search scan look check flag break are act as"
)
"""Their object says what the work is: `write a summary`, `find bugs`, `find files`, `you are a reviewer`."""
_PREPARING_VERBS = ("read", "run", "load")
_ANSWERING_VERBS = ("report", "list", "record", "return", "summarise", "summarize", "rate", "score", "count")
_ENDINGS_OF_NO_IMPERATIVE = tuple(word_set("s ed ing tion ment er ity al text ary ory verdict code scope"))
_IMPERATIVE_ANYWAY = ("assess", "implement", "discover", "gather")
_OBJECT_WORDS = 8
_LEAST_FOREIGN_LETTERS = 4

_THE_WEB = re.compile(r"web|online|internet|\bsources\b|https?:", re.I)
_PROGRAMS = (
    "git|gh|npm|npx|pnpm|yarn|ls|grep|rg|cat|wc|make|cargo|pytest|python3?|node|bash|sh|curl|tsc|docker|go"
)
_A_COMMAND = re.compile(
    rf"`(?:\./|(?:{_PROGRAMS}|find)\b)[^`]*`|`[\w./-]+ -[^`]*`|\b(?:run|execute)\b:?\s+(?:exactly\s+)?"
    rf"(?:`[^`]+`|['\"]?(?:\./|(?:{_PROGRAMS})\b)|"
    r"(?:this|the|one)\s+(?:[\w-]+\s+){0,2}(?:command|script|suite|tests)\b)",
    re.I,
)
_MORE_THAN_A_COMMAND = re.compile(
    r"\b(?:until|why|for (?:each|every) (?:one|\w+,)|make (?:it|them|sure)|root cause|work out|figure out)",
    re.I,
)
_LONGEST_COMMAND_BRIEF = 500


def _pattern(beginning: str) -> str:
    """Return a regex for the words that have this beginning."""
    if not beginning.isascii():
        return f".*?{beginning}"  # these languages put no blanks between words
    if len(beginning) <= _SHORT:
        return beginning + _ENDING
    return beginning


_WORD = re.compile(
    "|".join(
        f"(?P<{role}>{'|'.join(map(_pattern, beginnings.split()))})"
        for role, beginnings in _BEGINNINGS.items()
    )
)


@lru_cache(maxsize=4096)
def _role_of_word(word: str) -> str | None:
    """Return the role that a word in lower case tells of, if any."""
    match = _WORD.match(word)
    return match.lastgroup if match else None


def role_of(*clues: str | None) -> str:
    """Return the role of the first word that says anything, in the first clue that has one."""
    for clue in clues:
        for word in words_of(clue or ""):
            if role := _role_of_word(word):
                return role
    return GENERAL


class _Ask(NamedTuple):
    """One thing that a sentence tells the agent to do."""

    role: str
    verb: str
    is_main: bool = True
    """It opens its sentence, and is no heading such as `Scope:`."""


@dataclass(frozen=True)
class Brief:
    """What is a stage's own in its prompts."""

    sentences: tuple[str, ...] = ()
    varying: frozenset[str] = frozenset()
    """Those of the sentences that differ from call to call."""

    @cached_property
    def text(self) -> str:
        """The sentences, without what they forbid."""
        return "\n".join(_FORBIDDING.sub("", sentence) for sentence in self.sentences)

    @cached_property
    def role(self) -> str:
        """The role of the first thing that it asks for.

        A sentence that differs from call to call comes first, since that is where a script states the task. A
        preparation or an aside counts only if there is nothing else.
        """
        if self._is_one_command():
            return COMMAND
        ranked = [
            ((ask.verb in _PREPARING_VERBS, not ask.is_main, sentence not in self.varying), ask)
            for sentence in self.sentences
            for ask in _asks_in(sentence)
        ]
        if not ranked:
            return GENERAL
        _, first = min(ranked, key=itemgetter(0))
        if first.verb == "search" and not _THE_WEB.search(self.text):
            return "explore"
        return first.role

    def _is_one_command(self) -> bool:
        """Return whether it only has a command run and its output handed back."""
        if len(self.text) > _LONGEST_COMMAND_BRIEF or _MORE_THAN_A_COMMAND.search(self.text):
            return False
        if not 1 <= len(_A_COMMAND.findall(self.text)) <= 2:
            return False
        verbs = {ask.verb for sentence in self.sentences for ask in _asks_in(sentence)}
        return verbs <= {"run", "execute", "git", "give", *_ANSWERING_VERBS}


def briefs_of(prompts: Mapping[Key, Sequence[str]]) -> dict[Key, Brief]:
    """Return each stage's brief, given a few of its prompts.

    A preamble that several stages share says nothing of any one's work. So a brief keeps the sentences that the
    fewest stages have, and takes in more widely shared ones only until it asks for something.
    """
    sentences = {key: _sentences_of(own[0]) for key, own in prompts.items() if own}
    sharers = Counter(sentence for own in sentences.values() for sentence in set(own))
    briefs = {}
    for key, own in sentences.items():
        sharers_of_asks = [sharers[sentence] for sentence in own if _asks_in(sentence)]
        most_sharers = min(sharers_of_asks, default=len(prompts))
        kept = tuple(sentence for sentence in own if sharers[sentence] <= most_sharers)
        varying: set[str] = set()
        for other in prompts[key][1:]:
            varying |= set(kept).difference(_sentences_of(other))
        briefs[key] = Brief(kept, frozenset(varying))
    return briefs


@lru_cache(maxsize=256)
def _sentences_of(prompt: str) -> tuple[str, ...]:
    return tuple(sentence.strip() for sentence in _SENTENCE_END.split(prompt) if sentence.strip())


@lru_cache(maxsize=8192)
def _asks_in(sentence: str) -> tuple[_Ask, ...]:
    """Return what a sentence tells the agent to do: the verb at the start of each clause."""
    text = _FORBIDDING.sub("", sentence)
    for noise in (_QUOTED, _ASIDE, _PATH):
        text = noise.sub(" … ", text)
    if sum(letter.isalpha() and not letter.isascii() for letter in text) >= _LEAST_FOREIGN_LETTERS:
        roles = [_role_of_word(word) for word in words_of(text) if not word.isascii()]
        return tuple(_Ask(role, role) for role in roles if role)[:1]

    first, *others = _CLAUSE_END.split(text)
    has_heading = _HEADING.match(text) is not None
    asks = []
    if ask := _ask_in(first):
        asks.append(ask._replace(is_main=not has_heading))
    for place, clause in enumerate(others):
        # A lone word after a comma is more likely one of a list of things than an order.
        if len(clause.split()) > 1 and (ask := _ask_in(clause)):
            asks.append(ask._replace(is_main=has_heading and place == 0 and not asks))
    return tuple(asks)


def _only_leads_in(word: str) -> bool:
    """Return whether a word may stand before a clause's verb, as `please` and `carefully` do."""
    is_adverb = word.endswith("ly") and word != "apply"
    return is_adverb or word in _LEAD_IN


def _ask_in(clause: str) -> _Ask | None:
    """Return what a clause tells the agent to do, if it starts with a verb that tells of a role."""
    words = list(dropwhile(_only_leads_in, words_of(clause)))
    if not words:
        return None
    verb = "find" if words[:2] == ["look", "for"] else words[0]
    if verb in _VAGUE_VERBS and (role := _role_of_object(verb, words[1 : 1 + _OBJECT_WORDS])):
        if role == "explore" or verb in _ANSWERING_VERBS:
            return _Ask(role, verb)
        return _Ask(role, verb=role)  # `run an audit` is to review, and no preparation
    if verb.endswith(_ENDINGS_OF_NO_IMPERATIVE) and verb not in _IMPERATIVE_ANYWAY:
        return None
    if role := _role_of_word(verb):
        return _Ask(role, verb)
    return None


def _role_of_object(verb: str, words: list[str]) -> str | None:
    """Return the role that the words after a vague verb tell of, or None to go by the verb itself."""
    if verb in ("do", "perform", "conduct", "are", "act", "as"):
        doers = [word for word in words if word.endswith(("er", "or"))]
        return next(filter(None, map(_role_of_word, [*doers, *words])), None)
    if verb == "break":
        return "design" if "into" in words else "verify"
    if verb in ("write", "create", "generate", "produce", "make", "build", "give", "provide", "run"):
        roles = [_role_of_word(word) for word in words[:4]]
        otherwise = "implement" if verb == "make" else None
        return next((role for role in roles if role in ("synthesize", "design", "review")), otherwise)
    if verb in ("check", "look", "search", "scan") and "for" in words:
        words = words[words.index("for") :]
    elif verb == "check":
        return None
    for word in words:
        if names_findings(word) and verb != "list":
            return "review"
        if names_files(word) and verb != "scan":
            return "explore"
    return None
