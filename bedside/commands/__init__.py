"""One module for each `bedside` command. Each names its Click command `command`."""
