"""Every warning that wfsim gives: its code, its facts, its rank and its words.

Each entry is a function whose keyword arguments are the facts. The code that finds something to warn of calls it,
as in `about_bill.no_usage(responses=3)`, and gets a Notice. An entry decides nothing but rank and words.
Entries share a code where one thing is told in several ways, as in a forecast and in a trace.

- `about_forecast`: what may stop or delay a run, and what its figures leave out.
- `about_source`: what reading a script or a scenario found.
- `about_prices`: models and prices that are not what the user may expect.
- `about_history`: pilots, earlier runs and the store.
- `about_bill`: what a real run's bill estimates or leaves out.
- `about_launch`: one launch, as a trace, a relaunch or a live run.
"""
