"""Reads FHIR and gives feature values."""
