"""Remembers the user's runs, the hook's forecasts and readings of the usage windows, in one SQLite file.

- The file: `database`, and its `schema`. Its tables: `runs`, `forecasts` and `readings`.
- Filling it: `catching_up` looks for the runs of `projects`. `summary` and `observed` keep their numbers, and `keys`
  stands in for their text.
- Adding up, and forgetting: `history`.
- Forecasts: `learning` takes the `earlier` runs, as `relevance` weighs them, with `job_sizes` and `chances`.
"""
