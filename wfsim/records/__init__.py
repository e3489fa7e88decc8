"""Reads the files that Claude Code writes about a run into a Run, with the Ledger that a simulated run ends in.

The steps, in order:

1. `read` decides what the user named, and `find` gives its `run_files`.
2. `reader` reads those, whole, by sample or as they grow. `files` opens them, `record` parses the record or a paste,
   and `transcript_reader` (with `responses`) makes a `transcript` of each agent's lines.
3. `agents` joins what those and the journal say of each agent, and groups the agents by call.
4. `missing` estimates what no file states.
5. `to_run` builds the Run, with `stages` and `pricing`.

`follow` takes steps 2 to 5 again and again for a run that is still going, beside the `conversation` that launched
it. `print_mode` reads the output of `claude -p`, and `observations` are what a forecast learns from a Run.
"""
