"""The Flask app, and the place where charts meet models."""
