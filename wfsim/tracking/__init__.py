"""Sets a forecast against a real run, while it runs and once it has ended. It reads no file.

1. `standing` places the run's calls in a workflow: its script with the real results so far, or else an outline.
   `reuse` says which of them count after a relaunch, and `shown_settings` what they show of the session.
2. `learning` narrows that workflow with the agents that have finished or are running.
3. `live` has the runtime play the rest, and adds what has been spent. `obstacles` says whether that finishes.
"""
