"""How many of a folder's workflow scripts get a price with no args, and how many have every call site reached.

python benchmarks/public_scripts.py FOLDER [--each]
python benchmarks/public_scripts.py FOLDER --ask-over USD [--each] [--sizes ANSWERS]

With --ask-over: for how many the hook alone would ask, and why, and for how many the plugin would.
A real launch has its args, so a list among them that wfsim had to infer is given its typical length.
ANSWERS is a folder with a model's answer to `wfsim size` for each script: for FOLDER/a/b.js, in a--b.txt.

A script finds the workflows that it calls among its neighbours: `x--a.js` calls `b` in `x--b.js`, and `a.js` in `b.js`.
"""

from __future__ import annotations

import argparse
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import quantiles
from time import process_time

import wfsim
from wfsim.api.sizing import with_sizes
from wfsim.cli import hook
from wfsim.forecast.gate import Judgement, judge
from wfsim.model.errors import InputError
from wfsim.plugin.answer import Limits, answer, verdict
from wfsim.script.reading import read_script
from wfsim.script.sandbox.program import checked_source

TRIALS = 100


def neighbour(script: Path, name: str) -> tuple[bytes, str] | None:
    project, mark, _ = script.name.rpartition("--")
    path = script.parent / f"{project}{mark}{Path(name).stem}.js"
    return (path.read_bytes(), path.name) if path.is_file() else None


def reasons_to_ask(judgement: Judgement) -> list[str]:
    """Return each reason why a launch does not pass, the weightiest first."""
    applies = {
        "high cost over the limit": judgement.is_over,
        "cannot finish": judgement.unfinished,
        "open-ended list": judgement.unbounded,
        "only within it as expected": judgement.trusted,
        "a call with no price": judgement.unpriced,
    }
    return [reason for reason, finding in applies.items() if finding]


def launch_estimate(path: Path, limit_usd: float, sizes: Path | None) -> wfsim.Estimate:
    """Return the forecast that the hook would judge. Raises InputError."""
    script = read_script(path.read_bytes(), path.name, str(path), find_workflow=partial(neighbour, path))
    if sizes:
        with suppress(InputError):  # as in the plugin, a useless answer blocks nothing
            script = with_sizes(script, sizes)
    args = [size for size in script.sizes if size.source == "inferred" and size.is_open_ended]
    script = script.with_values({size.key: round(size.quantity.median) for size in args})
    return wfsim.estimate(script, trials=hook.TRIALS, advice=False, limits_usd=[limit_usd])


def count_questions(answers: dict[Path, Path | None], limit_usd: float, *, shows_each: bool) -> None:
    """Print how many scripts the hook asks about, each under its weightiest reason."""
    counts: Counter[str] = Counter()
    by_plugin = 0
    for path, sizes in answers.items():
        try:
            checked_source(path.read_bytes(), path.name)
        except InputError:  # the client would refuse it too
            continue
        try:
            estimate = launch_estimate(path, limit_usd, sizes)
        except InputError as error:
            reasons = ["no price"]
            by_plugin += 1
            text = str(error).partition("\n")[0]
        else:
            reasons = reasons_to_ask(judge(estimate, limit_usd))
            by_plugin += bool(
                verdict(estimate, Limits(ask_over_usd=limit_usd), has_checkpoints=True).decision
            )
            decision = answer(estimate, Limits(ask_over_usd=limit_usd)).get("hookSpecificOutput", {})
            text = decision.get("permissionDecisionReason", "")
        counts[reasons[0] if reasons else "no question"] += 1
        if shows_each and reasons:
            print(f"{path.name}: {', '.join(reasons)}\n    {text}")

    print(f"\n{counts.total()} scripts that the client would accept, with --ask-over {limit_usd:g}")
    for reason, count in counts.most_common():
        print(f"{reason:26} {count:4} {count / counts.total():5.0%}")
    print(f"The plugin, which leaves a list to its checkpoint, asks about {by_plugin}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", action="store_true", help="print a line for every script")
    parser.add_argument("--ask-over", type=float, metavar="USD", help="count the hook's questions instead")
    parser.add_argument("--sizes", type=Path, metavar="ANSWERS", help="a folder of a model's answers")
    options = parser.parse_args()
    paths = sorted(options.folder.rglob("*.js"))
    if options.ask_over:
        stems = {path: "--".join(path.relative_to(options.folder).with_suffix("").parts) for path in paths}
        answers = {path: options.sizes and options.sizes / f"{stem}.txt" for path, stem in stems.items()}
        count_questions(answers, options.ask_over, shows_each=options.each)
        return
    accepted = priced = whole = 0
    reading_s = []
    for path in paths:
        content, started_s = path.read_bytes(), process_time()
        try:
            checked_source(content, path.name)
            accepted += 1
            script = read_script(content, path.name, str(path), find_workflow=partial(neighbour, path))
            reading_s.append(process_time() - started_s)
            estimate = wfsim.estimate(script, trials=TRIALS, advice=False)
        except InputError as error:
            print(str(error).partition("\n")[0][:200])
            continue
        assert script.sites
        priced += estimate.usd.p50 > 0
        whole += script.sites.reached == script.sites.total
        if options.each or script.sites.reached < script.sites.total:
            agents, sites = estimate.agents, f"{script.sites.reached}/{script.sites.total}"
            print(
                f"{path.name[:50]:50} sites {sites:>5}  agents {agents.p10:3.0f} {agents.p50:3.0f} {agents.p90:4.0f}"
                f"  ${estimate.usd.p50:<6.2f} finishes {estimate.chance.finishes:4.0%}  {reading_s[-1]:.2f} s"
            )
    deciles = quantiles(reading_s, n=10)
    print(f"\n{len(paths)} scripts, of which the client would accept {accepted}")
    print(f"priced with no args     {priced:4} {priced / accepted:5.0%}")
    print(f"every call site reached {whole:4} {whole / accepted:5.0%}")
    print(f"CPU to read one: median {deciles[4]:.2f} s, p90 {deciles[8]:.2f} s, most {max(reading_s):.2f} s")


if __name__ == "__main__":
    main()
