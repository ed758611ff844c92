"""A small EHR with synthetic patients, which the app treats as it would any other."""
