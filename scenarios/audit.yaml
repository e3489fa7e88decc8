# Audit many files for one issue: an agent per file, then three votes on each finding.
name: audit
inputs:
  files: 100                    # change it here, or with --set files=40
settings:
  model: opus                   # the session's model, for agents that name none
steps:
  - agent: discover
    role: explore               # a role gives an agent the size of its kind in real runs
  - pipeline: files             # each file goes through these steps at its own pace
    steps:
      - agent: audit
        role: review
        model: sonnet
        returns:
          findings: 0.2 to 1.5  # the mean per file; `a to b` is a range that you are 80% sure of
      - pipeline: findings      # this file's findings
        steps:
          - agent: verify
            role: verify
            count: 3            # three at once
  - agent: report
    role: synthesize
    reads: [findings]           # all of them go into its prompt
