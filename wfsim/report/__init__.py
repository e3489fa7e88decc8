"""Shows results. Each result's file makes a list of `blocks`, which `terminal`, `markdown` and `pages` draw."""
