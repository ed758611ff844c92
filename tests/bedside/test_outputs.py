"""No command loses an input, or leaves anything behind however it ends."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from bedside.running.workers import MOST_FORKED, workers
from benchmarks.lab_stays import lab_stays
from benchmarks.made_up_tables import made_up_table
from feature_catalogue import BedsideError
from modeling.bundle import load_bundle
from modeling.bundle.files import bundle_folder
from modeling.tables import write_table
from tests.fhir_mapping.chart_records import covid_test
from tests.fixtures.cohorts import made_up_cohort
from tests.fixtures.exports import ONSET, person, write_export

BEDSIDE = [sys.executable, "-m", "bedside"]

# A command with workers, a shard and a draft, which stays busy for as long as a test needs.
BUSY = """
import sys, time, click
from pathlib import Path
from bedside.cli import Commands
from bedside.running.workers import workers
from feature_catalogue.scratch import scratch_folder
from modeling.atomic import atomic_file

@click.command()
def busy():
    with (
        workers(None, may_fork=sys.argv[1] == "fork") as pool,
        scratch_folder() as shards,
        atomic_file(Path("out.csv")) as draft,
    ):
        (shards / "0").write_text("patients")
        draft.write_text("half")
        list(pool.map(abs, [1, 2]))
        waiting = pool.map(time.sleep, [600] * 50)
        print("busy", flush=True)
        list(waiting)

Commands.get_command = lambda *_: busy
Commands()(["busy"])
"""


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A folder with every kind of input, and with the temporary directory inside it."""
    monkeypatch.chdir(tmp_path)
    for folder in ("tmp", "ex"):
        Path(folder).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    shutil.copytree(bundle_folder("diagnosis"), "m")
    rows = made_up_table(load_bundle("diagnosis"), 300)
    write_table(rows.assign(died=rows.index % 2), Path("t.csv"))
    made_up_cohort().to_csv("m/cohort.csv", index=False)
    shutil.copytree("m", "v/model")
    lab_stays(2).to_csv("labs.csv", index=False)
    Path("ex/Patient.000.ndjson").write_text('{"resourceType": "Patient", "id": "1"}\n')
    Path("site.toml").write_text(
        'base_url = "https://bedside.example"\n'
        '[[ehr]]\nissuer = "https://ehr.example/fhir"\nclient_id = "bedside"\n'
    )
    Path("soft.csv").symlink_to("t.csv")
    Path("hard.csv").hardlink_to("t.csv")
    Path("part.csv").symlink_to("ex/Patient.000.ndjson")
    Path("alias").symlink_to("m")
    Path("new-report.html").symlink_to("t.csv")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "score t.csv -o t.csv",
        "score t.csv -o soft.csv",
        "score soft.csv -o hard.csv",
        "score t.csv --model alias -o m/card.json",
        "cohort ex -o ex/Patient.000.ndjson",
        "cohort ex -o ex/Patient.001.ndjson",
        "cohort ex -o part.csv",
        "cohort ex --config site.toml -o site.toml",
        "recalibrate t.csv --outcome died --model m -o alias",
        "recalibrate t.csv --outcome died -o new",
        "validate t.csv --outcome died --model v/model -o v",
        "train m/cohort.csv --outcome died -o m",
        "train t.csv --outcome died -o new",
        "bias t.csv --outcome died --by sex -o t.csv",
        "labs fill labs.csv -o labs.csv",
        "labs train ex -o ex",
        "labs evaluate ex -o ex",
        "rebuild admission m/cohort.csv t.csv -o m",
        "rebuild admission -o m m/cohort.csv t.csv",
        "compare --tongji m/cohort.csv -o m",
    ],
)
def test_no_output_replaces_an_input(bedside, here, command):
    before = contents(here)
    result = bedside(*command.split())
    assert (result.exit_code, contents(here)) == (1, before)
    assert "the input" in result.output


def test_a_table_may_be_kept_beside_its_input(bedside, here):
    for _ in range(2):
        assert bedside("score", "t.csv", "--model", "m", "-o", "m/scored.csv").exit_code == 0


def test_a_table_is_its_owners_alone_even_over_an_older_one(bedside, here):
    Path("out.csv").touch(0o644)
    bedside("score", "t.csv", "-o", "out.csv")
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


def test_standard_output_is_added_to_and_holds_only_the_table(bedside, here):
    bedside("labs", "fill", "labs.csv", "-o", "filled.csv")
    Path("all.csv").write_text("earlier\n")
    with Path("all.csv").open("a") as appended:
        command = [*BEDSIDE, "labs", "fill", "labs.csv", "-o", "/dev/stdout"]
        subprocess.run(command, stdout=appended, check=True)
    assert Path("all.csv").read_text() == "earlier\n" + Path("filled.csv").read_text()


@pytest.mark.parametrize("command", ["score t.csv -o labs.csv", "keygen -o key.pem"])
def test_a_full_disk_is_one_line_and_loses_nothing(here, command):
    before = contents(here)
    result = subprocess.run(
        [*BEDSIDE, *command.split()],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert result.stderr == f"Error: {command.split()[-1]}: File too large\n"
    assert (result.returncode, contents(here)) == (1, before)


@pytest.fixture(params=["spawn", "fork"])
def busy(here, request):
    """The running command, its child processes, and the folder as it was before."""
    before = contents(here)
    with subprocess.Popen(
        [sys.executable, "-c", BUSY, request.param],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == "busy\n"
        assert contents(here) != before
        yield process, psutil.Process(process.pid).children(), before
        process.kill()


def last_words(process):
    """The workers share the command's standard error, which closes only when all have ended."""
    return process.communicate(timeout=60)[1]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_command_leaves_no_worker_shard_or_draft(busy, here, number, send):
    process, _, before = busy
    send(process.pid, number)
    assert (last_words(process), process.returncode) == ("", 128 + number)
    assert contents(here) == before


def test_after_a_kill_the_workers_end_and_the_next_run_clears_up(busy, here):
    process, _, before = busy
    process.kill()
    last_words(process)
    subprocess.run([*BEDSIDE, "score", "t.csv", "-o", "out.csv"], check=True)
    Path("out.csv").unlink()
    assert contents(here) == before


def test_a_running_command_is_not_cleared_up(bedside, busy, here):
    during = contents(here)
    bedside("score", "t.csv", "-o", "other.csv")
    assert during.items() < contents(here).items()


def test_a_dead_worker_is_one_line(busy, here):
    process, children, before = busy
    next(each for each in children if "resource_tracker" not in " ".join(each.cmdline())).kill()
    assert last_words(process) == (
        "Error: A worker process ended, perhaps for lack of memory. Run the command again.\n"
    )
    assert (process.returncode, contents(here)) == (1, before)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks workers")
@pytest.mark.parametrize(("threads", "forked"), [(0, True), (1, False)])
def test_only_a_process_with_one_thread_is_forked(threads, forked):
    script = f"""
import sys, threading
from bedside.running.workers import workers
for _ in range({threads}):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
sys.inherited = True
with workers(None, may_fork=True) as pool:
    print(pool.submit(eval, "hasattr(__import__('sys'), 'inherited')").result())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{forked}\n"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks workers")
@pytest.mark.parametrize(("allowed", "status"), [(MOST_FORKED, 0), (1, 1)])
def test_cohort_forks_few_workers_and_ends_if_one_cannot_start(tmp_path, allowed, status):
    script = f"""
import os
from bedside.cli import main
fork, forks = os.fork, iter(range({allowed}))
def limited():
    if next(forks, None) is None:
        raise BlockingIOError(11, "Resource temporarily unavailable")
    os.write(1, b"<fork>")
    return fork()
os.fork, os.cpu_count = limited, lambda: 64
main()
"""
    export = write_export(tmp_path / "export", person("ill", covid_test(ONSET)))
    command = [sys.executable, "-c", script, "cohort", export, "-o", tmp_path / "cohort.csv"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stdout.count("<fork>")) == (status, allowed), result.stderr


def test_a_worker_that_dies_while_it_sends_a_result_is_noticed():
    dying = (
        "import os, multiprocessing.connection as pipes; pipes.Connection._send = "
        "lambda pipe, content: (os.write(pipe.fileno(), content[:10]), os._exit(1))"
    )
    with pytest.raises(BedsideError, match="worker process ended"), workers(None) as pool:
        pool.submit(exec, dying, {}).result(timeout=60)
