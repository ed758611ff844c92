"""How each kind of feature gets its value from a chart at one time. See docs/chart-rules.md."""
