"""What Claude Code calls, and the one rule by which a script's own words are safe to show there.

`launch` reads a launch, `line` words its price, and `answer` judges it. That is all that the hook needs. The mod's
`messages` get their `replies`, from `price` for a launch and from `wording` for a run.
"""

NAME_CHARS = 60
SENTENCE_CHARS = 400


def one_line(text: str, most_chars: int) -> str:
    """Return a text as one short printable line.

    A script's words reach the user's terminal, and each field of the answer holds 10,000 characters.
    """
    printable = "".join(letter if letter.isprintable() else " " for letter in text[: 4 * most_chars])
    line = " ".join(printable.split())
    if len(line) > most_chars:
        return line[: most_chars - 1] + "…"
    return line
