"""The generated parts of the docs. `python -m docs.write` brings them up to date."""
