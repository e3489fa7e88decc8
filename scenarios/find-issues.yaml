# Find issues until the list stops growing: rounds of searchers, until two rounds find nothing new.
name: find-issues
inputs:
  finders: 3                    # in each round
  rounds: 12                    # a guard; the loop usually ends well before it
settings:
  model: opus
steps:
  - repeat: rounds
    until_dry: 2                # two rounds in a row with nothing new
    decay: 50%                  # each round finds half as much as the last
    steps:
      - agent: find
        role: review
        count: finders
        returns:
          issues: 1 to 4        # new ones per finder in the first round
      - pipeline: issues        # this round's
        steps:
          - agent: confirm
            role: verify
  - agent: report
    role: synthesize
    reads: [issues]             # those of every round
