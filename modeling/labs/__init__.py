"""Estimates of lab values that were not measured, each with a 90% interval."""
