# Research a topic across sources: readers in parallel, then a synthesis.
name: research
inputs:
  sources: 8 to 20              # not known before the search; a range that you are 80% sure of
settings:
  model: opus
steps:
  - agent: plan
    role: design
  - agent: read                 # web search fees, at $0.01 a search, are not counted
    role: research
    count: sources
  - agent: synthesise
    role: synthesize
    reads: [read]               # every reader's result
