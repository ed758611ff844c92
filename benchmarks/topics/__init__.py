"""One module for each topic. Each has `measure()`, which yields rows."""
