"""Sets the controls of an estimate's page against their commands, and those against themselves on another seed.

    python -m benchmarks.what_if_agreement [--settings N] [--seed N] "FILE [KEY=VALUE ...]" ...

It draws N settings of each page at random. A gap is the root of the mean square.
"""

import argparse
import random

import numpy as np

import wfsim
from wfsim.forecast.what_ifs import BUDGET_KEY, what_ifs


def figures(usd, seconds, finishes):
    """Return the typical cost, the high cost and the typical time as logarithms, and the chance to finish."""
    return np.array([*np.log([usd.p50, usd.p90, seconds.p50 if seconds else np.nan]), finishes])


def of_command(file, values, seed):
    estimate = wfsim.estimate(wfsim.load(file, values), seed=seed, advice=False)
    return figures(estimate.job.spread_usd, estimate.job.whole_seconds, estimate.chance.finishes)


def gaps(file, own_values, settings, seed):
    """Yield, for some settings, how far the page is from its command, and how far another seed is."""
    grid = what_ifs(wfsim.estimate(wfsim.load(file, own_values), seed=seed, advice=False))
    # A budget far from the cost would show nothing.
    telling = [
        setting
        for setting, answer in grid.answers.items()
        if setting.budget_usd is None or answer.usd.p10 < setting.budget_usd < answer.usd.p90
    ]
    for setting in random.Random(seed).sample(telling, min(settings, len(telling))):
        values = {**own_values, BUDGET_KEY: setting.budget_usd}
        if setting.size:
            values[grid.size.key] = setting.size
        if setting.model:
            values[grid.model_key] = setting.model
        answer = grid.answers[setting]
        command = of_command(file, values, seed)
        page = figures(answer.usd, answer.seconds, answer.finishes)
        yield page - command, of_command(file, values, seed + 1) - command


def row(name, found):
    page, other_seed = np.sqrt(np.nanmean(np.square(found), axis=0))
    cells = [f"{own:.1%} ({other:.1%})" for own, other in zip(page, other_seed, strict=True)]
    worst = np.nanmax(np.abs(found)[:, :, 0], axis=0)
    return f"| {name} | {' | '.join(cells)} | {worst[0]:.1%} ({worst[1]:.1%}) |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--settings", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Page (another seed) | Typical cost | High cost | Time | Finishes | Typical cost, at worst |")
    print("|---|--:|--:|--:|--:|--:|")
    every = []
    for case in options.cases:
        file, *sets = case.split()
        found = list(gaps(file, dict(one.split("=") for one in sets), options.settings, options.seed))
        print(row(case, found), flush=True)
        every += found
    print(row(f"All {len(every)} settings", every))


if __name__ == "__main__":
    main()
