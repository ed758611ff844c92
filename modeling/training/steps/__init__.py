"""The steps of the papers. Each fits on training rows alone, and gives numbers, not pictures."""
