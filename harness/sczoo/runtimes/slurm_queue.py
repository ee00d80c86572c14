"""What Slurm has been given and not yet finished.

Sites may keep no accounting, so the stored attempts are the truth: a job that has stored none, and
that `squeue` no longer lists, is lost.
"""

import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from sczoo.contract import Status
from sczoo.errors import SczooError
from sczoo.parsing import split_commas
from sczoo.records import FORMAT, Attempt, Digest, Limits, Recipe
from sczoo.results.attempts import describe_attempt, store_attempt
from sczoo.results.store import Store, read_record
from sczoo_datasets.atomic import write_text

ANSWER_SECONDS = 120
LOG_CHARACTERS = 20_000
# What Slurm writes into a job's log as it ends the job.
SIGNS: list[tuple[str, Status, str]] = [
    (r"DUE TO TIME LIMIT", "timeout", "reached its time limit"),
    (r"oom[-_]kill|Exceeded job memory limit", "out-of-memory", "exceeded its memory"),
    (r"DUE TO NODE FAILURE", "lost", "ended with its node"),
    (r"DUE TO PREEMPTION", "lost", "was preempted"),
    (r"CANCELLED AT", "lost", "was cancelled"),
]


class Ticket(BaseModel, frozen=True):
    """One element of a job array. It is answered once the run has more than `earlier` attempts."""

    run_id: Digest
    title: str
    method: str
    recipe: Recipe
    limits: Limits
    isolated: bool
    earlier: int


class Submission(BaseModel):
    """The unanswered tickets of one job array, by Slurm's job id."""

    format: int = FORMAT
    user_id: int
    tickets: dict[Digest, Ticket]


@dataclass
class Queue:
    """`waiting` has a state for each run id; `ended`, the attempts found since the last look."""

    waiting: dict[str, str] = field(default_factory=dict)
    ended: dict[str, Attempt] = field(default_factory=dict)


def require_slurm(out: Path, partition: str | None) -> None:
    """Refuse before any data is prepared or image converted."""
    for program in ("sbatch", "srun", "squeue", "sinfo"):
        if not shutil.which(program):
            raise SczooError(f"--executor slurm: `{program}` is not on PATH. Use a login node.")
    if "%" in str(Store(out).folder):
        raise SczooError("Slurm reads a % in a path as a pattern. Give --out without one.")
    known = set(_ask("sinfo", "--noheader", "--all", "--format=%R").split())
    for name in split_commas(partition):
        if name not in known:
            raise SczooError(f"There is no partition '{name}'. Known: {', '.join(sorted(known))}.")


def count_states(states: Iterable[str]) -> str:
    return ", ".join(f"{count} {state}" for state, count in Counter(states).most_common())


def slurm_folder(store: Store) -> Path:
    return store.work / "slurm"


def record_submission(store: Store, tickets: dict[str, Ticket]) -> None:
    array = next(iter(tickets)).partition("_")[0]
    submission = Submission(user_id=os.getuid(), tickets=tickets)
    write_text(slurm_folder(store) / f"{array}.json", submission.model_dump_json())


def look_at_queue(store: Store) -> Queue:
    """Ask Slurm about the folder's jobs, and store an attempt for each one that vanished."""
    queue = Queue()
    if not any(slurm_folder(store).glob("[0-9]*.json")):
        return queue
    with store.lock("slurm"):
        paths = sorted(slurm_folder(store).glob("[0-9]*.json"))
        submissions = {path: read_record(path, Submission) for path in paths}
        # Asked first: a job stores its attempt before it leaves the queue.
        listed = _squeue({submission.user_id for submission in submissions.values()})
        for path, submission in submissions.items():
            count = len(submission.tickets)
            for job_id, ticket in list(submission.tickets.items()):
                if listed is not None and job_id in listed:
                    queue.waiting[ticket.run_id] = listed[job_id]
                elif attempt := _answer(store, job_id, ticket, is_gone=listed is not None):
                    queue.ended[ticket.run_id] = attempt
                    del submission.tickets[job_id]
                else:
                    queue.waiting[ticket.run_id] = "unknown on this machine, which has no squeue"
            if not submission.tickets:
                path.unlink()
            elif len(submission.tickets) < count:
                write_text(path, submission.model_dump_json())
    return queue


def _ask(*command: str) -> str:
    # These variables would filter the listing, and a hidden job would pass for a lost one.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SINFO_"))}
    try:
        answer = subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=ANSWER_SECONDS, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise SczooError(f"Slurm does not answer `{command[0]}`. Try again later.") from error
    if answer.returncode:
        raise SczooError(f"Slurm does not answer `{command[0]}`: {answer.stderr.strip()}")
    return answer.stdout


def _squeue(user_ids: set[int]) -> dict[str, str] | None:
    if not (user_ids and shutil.which("squeue")):
        return None
    users = f"--user={','.join(map(str, user_ids))}"
    listing = _ask("squeue", "--noheader", "--all", "--array", users, "--format=%i|%T|%r")
    rows = (line.split("|", 2) for line in listing.splitlines() if line.count("|") >= 2)
    return {job_id.strip(): _in_words(state, reason) for job_id, state, reason in rows}


def _in_words(state: str, reason: str) -> str:
    return f"pending ({reason})" if state == "PENDING" and reason != "None" else state.lower()


def _answer(store: Store, job_id: str, ticket: Ticket, *, is_gone: bool) -> Attempt | None:
    attempts = store.attempts(ticket.run_id)
    if len(attempts) > ticket.earlier or any(attempt.status == "ok" for attempt, _ in attempts):
        return (store.counting_attempt(ticket.run_id) or attempts[-1])[0]
    if not is_gone:
        return None
    path = slurm_folder(store) / "logs" / f"{job_id}_0_log.out"
    log = path.read_text("utf-8", "replace")[-LOG_CHARACTERS:] if path.exists() else ""
    default: tuple[Status, str] = ("lost", "left the queue without a result")
    status, words = next((sign[1:] for sign in SIGNS if re.search(sign[0], log)), default)
    attempt = describe_attempt(
        ticket.recipe,
        ticket.method,
        status,
        cause=f"Its Slurm job {words}.",
        hardware={"slurm_job": job_id},
        **ticket.model_dump(include={"run_id", "limits", "isolated"}),
    )
    return store_attempt(store, attempt, f"Slurm job {job_id}\n{log}")
