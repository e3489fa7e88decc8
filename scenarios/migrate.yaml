# Migrate many files in parallel: each in its own copy of the repository, then verified.
name: migrate
inputs:
  files: 60                     # change it here, or with --set files=200
settings:
  model: opus
steps:
  - agent: discover
    role: explore
  - pipeline: files
    steps:
      - agent: migrate
        role: implement
        isolation: worktree     # each has its own directory, so none shares a cached prefix
      - agent: verify
        role: verify
        reads: [migrate]        # this file's result
