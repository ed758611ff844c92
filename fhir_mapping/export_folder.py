"""A Bulk Data export on disk. It is gathered in DIR.partial, and becomes DIR only when whole."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from urllib.parse import urlsplit

import orjson
from pydantic import BaseModel, ValidationError

from feature_catalogue import BedsideError
from fhir_mapping.bulk import BulkClient, ExportFile, Manifest
from fhir_mapping.outcomes import explanation
from fhir_mapping.server import RESOURCE_TYPES
from fhir_mapping.session import EhrError

JOB = "job"
ERRORS = "errors"

Say = Callable[[str], None]
# Opens a progress bar with a title and a total, and gives what moves it on.
Progress = Callable[[str, int], AbstractContextManager[Callable[..., None]]]


class Job(BaseModel):
    """What an interrupted run leaves for the next."""

    base_url: str
    group: str
    status_url: str = ""
    files: list[str] = []  # tells whether a later manifest is still of the same files


def export_group(
    client: BulkClient, group: str, folder: Path, say: Say, progress: Progress
) -> Manifest:
    """Fills a new folder, going on from an earlier run if there was one."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise BedsideError(f"{folder} is not empty. Name a new folder for the export.")
    folder = folder.resolve()
    partial = folder.with_name(f"{folder.name}.partial")
    job = _earlier_job(partial, Job(base_url=client.base_url, group=group))
    try:
        manifest = _manifest(client, job, partial, say)
        files = _named(manifest)
        _forget_other_files(partial, job, manifest)
        with progress(f"Fetching {len(files)} files", len(files)) as advance:
            for name, file in files.items():
                _fetch(client, file, manifest.requires_access_token, partial / name)
                advance()
    except (EhrError, OSError) as error:
        if not partial.exists():
            raise
        reason = f"{partial}: {error.strerror}." if isinstance(error, OSError) else error
        raise BedsideError(
            f"{reason} Run the command again to go on, or delete {partial} to start afresh."
        ) from error
    kept = _finish(partial, manifest, files)
    partial.replace(folder)
    (folder / JOB).unlink()
    client.release(job.status_url)
    return kept


def reported_errors(folder: Path) -> Counter[str]:
    """What the server's error files say was left out, and how often."""
    return Counter(
        reason for path in sorted(folder.glob(f"{ERRORS}/*.ndjson")) for reason in _reasons(path)
    )


def _earlier_job(partial: Path, wanted: Job) -> Job:
    if not partial.exists() or not any(partial.iterdir()):
        return wanted
    try:
        job = Job.model_validate_json((partial / JOB).read_bytes())
    except (OSError, ValidationError):
        job = None
    if job is None or (job.base_url, job.group) != (wanted.base_url, wanted.group):
        raise BedsideError(f"{partial} is not from this export. Delete it, or name another folder.")
    return job


def _manifest(client: BulkClient, job: Job, partial: Path, say: Say) -> Manifest:
    """Asked for again on each run, since the addresses of its files may expire."""
    if job.status_url:
        try:
            return client.wait(job.status_url, say)
        except EhrError as error:
            if error.status not in (404, 410):
                raise
    # Before the server is put to work, in case the folder cannot be made.
    partial.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        job.status_url, job.files = client.start(job.group), []
    except EhrError:
        shutil.rmtree(partial)
        raise
    _save(job, partial)
    return client.wait(job.status_url, say)


def _named(manifest: Manifest) -> dict[str, ExportFile]:
    """Each file under a name of our own. A type may have several."""
    wanted = [file for file in manifest.output if file.type in RESOURCE_TYPES]
    return {
        **{f"{file.type}.{number:03}.ndjson": file for number, file in enumerate(wanted, 1)},
        **{f"{ERRORS}/{number:03}.ndjson": file for number, file in enumerate(manifest.error, 1)},
    }


def _forget_other_files(partial: Path, job: Job, manifest: Manifest) -> None:
    paths = [urlsplit(file.url).path for file in (*manifest.output, *manifest.error)]
    files = [manifest.transaction_time, *paths]
    if files != job.files:
        for path in list(partial.rglob("*.ndjson*")):
            path.unlink()
        job.files = files
        _save(job, partial)


def _fetch(client: BulkClient, file: ExportFile, signed: bool, path: Path) -> None:
    """No file has its own name until all are there, so nothing can read a part as the whole."""
    if not _waiting(path).exists():
        path.parent.mkdir(exist_ok=True)
        arriving = path.with_name(f"{path.name}.arriving")
        client.download(file, signed, arriving)
        arriving.replace(_waiting(path))


def _finish(partial: Path, manifest: Manifest, files: dict[str, ExportFile]) -> Manifest:
    """Names the files. The manifest that is kept lists those names, not the signed addresses."""
    output: list[ExportFile] = []
    errors: list[ExportFile] = []
    for name, file in files.items():
        _waiting(partial / name).replace(partial / name)
        (errors if name.startswith(ERRORS) else output).append(
            file.model_copy(update={"url": name})
        )
    kept = manifest.model_copy(update={"output": output, "error": errors})
    text = kept.model_dump_json(by_alias=True, exclude_none=True, indent=2)
    (partial / "manifest.json").write_text(text, encoding="utf-8")
    return kept


def _waiting(path: Path) -> Path:
    return path.with_name(f"{path.name}.waiting")


def _save(job: Job, partial: Path) -> None:
    draft = partial / f"{JOB}.new"
    draft.write_text(job.model_dump_json(), encoding="utf-8")
    draft.replace(partial / JOB)


def _reasons(path: Path) -> Iterator[str]:
    with path.open("rb") as lines:
        for line in filter(bytes.strip, lines):
            try:
                reason = explanation(orjson.loads(line))
            except (AttributeError, orjson.JSONDecodeError):
                reason = "a line that is not an OperationOutcome"
            yield reason or "a warning"
