"""Narrows a forecast with real runs: a pilot, the user's earlier runs, and the run that is being watched.

Each of them gives Observations, which differ only in their weights. `apply` is their one way into a workflow, and
`sizing` has its statistics.

- Before a launch: `informed` gathers `pilots` and `history`. `relevance` weighs the earlier runs.
- During a run: `standing` places its calls in a workflow, `unfinished` observes its agents, and `live` has the runtime
  play the rest. `results` has what comes out.
"""
