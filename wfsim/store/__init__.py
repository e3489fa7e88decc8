"""Remembers the user's runs, the hook's forecasts and readings of the usage windows, in one SQLite file.

- The file: `database`, and its `schema`. Its tables: `runs`, `forecasts` and `readings`.
- Filling it: `catching_up` looks for the runs of `projects`. `summary` and `observed` keep their numbers.
- Adding up: `history`. Emptying it: `forgetting`.
"""
