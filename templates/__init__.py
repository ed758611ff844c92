"""Jinja pages, installed as `webapp.templates`."""
