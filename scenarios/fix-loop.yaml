# Keep fixing until a check passes: a checker and a fixer, round after round.
name: fix-loop
inputs:
  rounds: 10                    # the most that the script allows
settings:
  model: opus
steps:
  - repeat: rounds
    decay: 60%                  # each round finds this share of the last round's errors
    steps:
      - agent: check
        role: operate
        returns:
          errors: 4 to 30       # in the first round; a range that you are 80% sure of
      - stop: no errors         # the check passes
      - agent: fix
        role: implement
        reads: [errors]
      - stop: 5%                # two rounds without progress: the script gives up
