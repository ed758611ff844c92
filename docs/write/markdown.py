"""Markdown tables, and the generated blocks that hold them."""

import re
from collections.abc import Callable, Iterable

_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def with_blocks(page: str, paragraphs: Callable[[str], Iterable[str]]) -> str:
    """The page, with each generated block written anew from its name."""
    return _BLOCK.sub(lambda old: "\n\n".join([old[1][:-1], *paragraphs(old[2]), old[3]]), page)
