"""Rewrites the generated parts of the docs: python -m docs.write"""

from docs.write.pages import DOCS, PAGES, current

for name in PAGES:
    (DOCS / name).write_text(current(name), "utf-8")
