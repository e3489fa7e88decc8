# Review every changed file, and write one summary.
name: review
inputs:
  files: 30                     # change it here, or with --set files=12
settings:
  model: opus
steps:
  - agent: review
    role: review
    count: files                # one reviewer per file, all at once
    returns:
      findings: 0.5 to 3        # the mean per file; a range that you are 80% sure of
  - agent: summarise            # starts when every reviewer is done
    role: synthesize
    reads: [findings]
