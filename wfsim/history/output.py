"""Estimates the output of requests whose true count was never written."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wfsim.history.transcript import Transcript
from wfsim.model.arrays import Floats
from wfsim.model.prices import OUTPUT

CHARS_PER_TOKEN = 2.5
"""With the tokenizer of Claude 4.7 and later. The run's own finished requests correct for any other."""
SIGNATURE_CHARS_PER_TOKEN = CHARS_PER_TOKEN * 4 / 3
"""Thinking is kept only as a signature, in base 64."""
TOKENS_PER_TOOL_CALL = 40
PRIOR_TOKENS = 100
"""How much output the run must show before its own ratio outweighs those above."""


def estimate_missing_output(transcripts: Sequence[Transcript]) -> None:
    """From the size of what each response holds, scaled so that finished requests come out right in sum."""
    true = sum(t.usage.tokens[OUTPUT, t.is_final].sum() for t in transcripts)
    by_size = sum(_by_size(t)[t.is_final].sum() for t in transcripts)
    scale = (true + PRIOR_TOKENS) / (by_size + PRIOR_TOKENS)
    for transcript in (t for t in transcripts if not t.is_final.all()):
        tokens = transcript.usage.tokens
        # A response that is neither a tool call nor the answer was cut short, and is no more than it shows.
        is_whole = transcript.sizes[2] > 0
        is_whole[-1] |= transcript.ends_in_answer
        guess = _by_size(transcript) * np.where(is_whole, scale, 1)
        # A response stays in the context, so it is no larger than the growth that follows it.
        growth = np.diff(tokens[:OUTPUT].sum(axis=0), append=np.inf)
        guess = np.minimum(guess, np.where(growth > 0, growth, np.inf)).round()
        missing = np.where(transcript.is_final, 0, np.maximum(guess - tokens[OUTPUT], 0))
        transcript.usage.estimated[OUTPUT] = missing
        tokens[OUTPUT] += missing


def _by_size(transcript: Transcript) -> Floats:
    per_unit = np.array([1 / CHARS_PER_TOKEN, 1 / SIGNATURE_CHARS_PER_TOKEN, TOKENS_PER_TOOL_CALL])
    return np.asarray(per_unit @ transcript.sizes)
