"""How much work each model makes of a task. A model with no real runs takes after its nearest relative."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache

from wfsim.model.effort import default_effort
from wfsim.model.model_names import model_name

RELATIVE_SD = 0.25
"""The further doubt about a model with no runs: about how far the models of one generation lie apart."""
_KIN = {"haiku": "sonnet"}
"""The family that is nearest to one which has no runs."""


@dataclass(frozen=True)
class ModelSize:
    """A model's agents beside those of the roles, at its default effort."""

    fitted_on: str
    """The id of the model whose runs give these figures."""
    requests: float
    """Multiplies a role's requests."""
    growth: float
    """Multiplies what each request adds to the context."""
    pace: float
    """Multiplies the seconds that such a request takes."""
    spread: float
    """Multiplies the sds of a run's and a stage's size."""
    sd: float
    """Of the logarithm of `requests`: the doubt that so few users' runs leave."""

    def for_relative(self) -> ModelSize:
        """Return these figures as a guess at another model."""
        return replace(self, sd=math.hypot(self.sd, RELATIVE_SD))


def version(model_id: str) -> tuple[int, int] | None:
    """Return the numbers at the end of an id, such as (5, 0) for `claude-opus-5`."""
    found = re.search(r"-(\d{1,3})(?:-(\d{1,3}))?$", model_id)
    if found is None:
        return None
    return int(found[1]), int(found[2] or 0)


@lru_cache(maxsize=256)
def nearest_relative(model_id: str, known: tuple[str, ...]) -> str:
    """Return the known model whose tokens this one is taken to do.

    That is one of its generation: of its family, or else an Opus. Among those, one with the same default effort
    is best, and then the nearest version.
    """
    family = model_name(model_id).family
    # Fable 5 was given smaller tasks than its generation, and does no fewer tokens on the same ones.
    candidates = [other for other in known if model_name(other).family != "fable"]
    newest_first = sorted(candidates, key=lambda other: version(other) or (0, 0), reverse=True)
    own = version(model_id)
    if own is None or not family:
        return newest_first[0]
    own_major, own_minor = own

    def distance(other: str) -> tuple[int, ...]:
        major, minor = version(other) or (0, 0)
        generations = major - own_major
        return (
            abs(generations),
            model_name(other).family != _KIN.get(family, family),
            model_name(other).family != "opus",
            generations == 0 and default_effort(other) != default_effort(model_id),
            abs(10 * generations + minor - own_minor),
        )

    return min(newest_first, key=distance)
