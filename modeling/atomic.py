"""Output that appears whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from feature_catalogue import BedsideError


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """A path to write to. It takes the place of `path` if the block ends without an error."""
    check_file(path)
    if path.exists() and not path.is_file():  # a pipe or /dev/stdout must not be replaced
        yield path
        return
    path = path.resolve()
    with _beside(path) as scratch:
        draft = scratch / path.name
        yield draft
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)


@contextmanager
def atomic_folder(path: Path, marker: str) -> Iterator[Path]:
    """An empty folder to fill. It takes the place of `path` if the block ends without an error.

    `marker` names a file that every such folder has: see `check_folder`. Files of the old folder
    that the block did not write again are kept, since they may be the user's own.
    """
    check_folder(path, marker)
    path = path.resolve()
    with _beside(path) as scratch:
        draft, old = scratch / "new", scratch / "old"
        draft.mkdir()
        yield draft
        if not path.exists():
            draft.rename(path)
            return
        draft.chmod(path.stat().st_mode)
        path.rename(old)
        try:
            draft.rename(path)
        except BaseException:
            old.rename(path)
            raise
        for entry in old.iterdir():
            if not (path / entry.name).exists():
                entry.rename(path / entry.name)


def check_file(path: Path) -> None:
    if path.is_dir():
        raise BedsideError(f"{path} is a folder. Name a file to write.")


def check_folder(path: Path, marker: str) -> None:
    """Refuses to replace anything but an empty folder or an earlier output of the same kind."""
    if path.exists() and not path.is_dir():
        raise BedsideError(f"{path} is a file. Name a folder to write.")
    if path.resolve() == Path.cwd():
        raise BedsideError(f"{path} is the current folder. Name a new folder inside it.")
    if path.exists() and any(path.iterdir()) and not (path / marker).exists():
        raise BedsideError(
            f"{path} holds other files, and no {marker}. Name a new or empty folder."
        )


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    """A scratch folder on the same file system, from which a rename is atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name[:40]}.", dir=path.parent) as scratch:
        yield Path(scratch)
