"""Learners, and the steps that recipes are written in. Needs the `train` extra."""
