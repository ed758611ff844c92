"""Saves a review to the patient's chart, as a note and a RiskAssessment."""
