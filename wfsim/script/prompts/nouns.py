"""The words and nouns of a text, and the kinds of list that they give away: files and findings."""

from __future__ import annotations

import re
from functools import lru_cache


def word_set(words: str) -> frozenset[str]:
    """Return words that blanks separate, as a set."""
    return frozenset(words.split())


_FILES = word_set(
    "file filename filepath path module package folder directory dir component route page doc document"
)
_FINDINGS = word_set(
    "finding bug problem issue defect flaw vulnerability risk gap concern weakness violation claim"
)
_CODE = word_set("endpoint api function method class table service handler dependency repo repository")
_IRREGULAR = {"lenses": "lens", "hypotheses": "hypothesis", "criteria": "criterion", "people": "person"}
_PATH = re.compile(r"[\w-]/[\w.@\[(-]|\w\.[a-z]\w{0,5}\b")


def words_of(text: str) -> list[str]:
    """Return the words of a text or a name in lower case: `changedFiles` has two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return re.findall(r"[^\W\d_]+", spaced.lower())


def singular(word: str) -> str:
    """Return an English noun without its plural ending."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if word.endswith("ies"):
        return word.removesuffix("ies") + "y"
    if word.endswith(("sses", "ches", "shes", "xes")):
        return word.removesuffix("es")
    if word.endswith(("ss", "us", "is", "lens")):
        return word
    return word.removesuffix("s")


def _nouns_of(text: str) -> set[str]:
    """Return the words of a text or a name, each in the singular."""
    return {singular(word) for word in words_of(text)}


@lru_cache(maxsize=1024)
def names_files(text: str) -> bool:
    """Return whether a name or a phrase speaks of files, or of parts of a repository like them."""
    return not _FILES.isdisjoint(_nouns_of(text))


def names_code(text: str) -> bool:
    """Return whether a name or a phrase speaks of files, or of other parts of a system, such as its endpoints."""
    return names_files(text) or not _CODE.isdisjoint(_nouns_of(text))


def names_findings(text: str) -> bool:
    """Return whether a name or a phrase speaks of what a reviewer finds."""
    return not _FINDINGS.isdisjoint(_nouns_of(text))


def are_alike(one: str, other: str) -> bool:
    """Return whether two names or nouns may mean the same things."""
    if _nouns_of(one) & _nouns_of(other):
        return True
    if names_files(one) and names_files(other):
        return True
    return names_findings(one) and names_findings(other)


def holds_a_path(text: str) -> bool:
    """Return whether a text holds something like `src/a` or `a.ts`."""
    return _PATH.search(text) is not None
