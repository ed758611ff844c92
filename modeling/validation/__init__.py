"""A model on a site's own patients: how it does, what to do about it, and a recalibration."""
