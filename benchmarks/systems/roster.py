"""Each system's name, and how to read its progress from its tables."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class System:
    name: str
    package: str
    waiting: str
    """SQL for the jobs that are stored and have not run."""
    unsettled: str
    """SQL that, once all {jobs} have run, gives rows until the last outcome is committed."""
    finished: str | None
    """SQL for the records of jobs that succeeded, if the system keeps any."""


AIOQUEUE = System(
    "aioqueue",
    "aioqueue-pg",
    waiting="SELECT FROM aioqueue.job_states WHERE state = 'ready' AND queue <> 'paused'",
    # Only claimed jobs have a process. Saying so lets the planner skip the finished ones.
    unsettled="SELECT FROM aioqueue.job_states WHERE state = 'claimed' AND process_id IS NOT NULL",
    finished="SELECT FROM aioqueue.job_states WHERE state = 'finished'",
)
RELEASE = replace(AIOQUEUE, name="release")
VERSIONS = (AIOQUEUE.name, RELEASE.name)

PGQUEUER = System(
    "pgqueuer",
    "pgqueuer",
    waiting="SELECT FROM pgqueuer WHERE status = 'queued'",
    unsettled="SELECT FROM pgqueuer",
    finished="SELECT FROM pgqueuer_log WHERE status = 'successful'",
)
AWA = System(
    "awa",
    "awa-pg",
    waiting="SELECT FROM awa.jobs WHERE state = 'available'",
    # The view leaves out short jobs while they run.
    unsettled="SELECT FROM awa.jobs WHERE state = 'completed' HAVING count(*) < {jobs}",
    finished="SELECT FROM awa.jobs WHERE state = 'completed'",
)
OBAN = System(
    "oban",
    "oban",
    waiting="SELECT FROM oban_jobs WHERE state = 'available'",
    unsettled="SELECT FROM oban_jobs WHERE state = 'executing'",
    finished="SELECT FROM oban_jobs WHERE state = 'completed'",
)
PROCRASTINATE = System(
    "procrastinate",
    "procrastinate",
    waiting="SELECT FROM procrastinate_jobs WHERE status = 'todo'",
    unsettled="SELECT FROM procrastinate_jobs WHERE status = 'doing'",
    finished="SELECT FROM procrastinate_jobs WHERE status = 'succeeded'",
)
GRAPHILE = System(
    "graphile",
    "graphile-worker",
    waiting="SELECT FROM graphile_worker.jobs WHERE locked_at IS NULL",
    unsettled="SELECT FROM graphile_worker.jobs",
    finished=None,
)
DBOS = System(
    "dbos",
    "dbos",
    waiting="SELECT FROM dbos.workflow_status WHERE status = 'ENQUEUED'",
    unsettled="SELECT FROM dbos.workflow_status WHERE status = 'PENDING'",
    finished="SELECT FROM dbos.workflow_status WHERE status = 'SUCCESS'",
)
ABSURD = System(
    "absurd",
    "absurd-sdk",
    waiting="SELECT FROM absurd.r_default WHERE state = 'pending'",
    unsettled="SELECT FROM absurd.r_default WHERE state = 'running'",
    finished="SELECT FROM absurd.t_default WHERE state = 'completed' "
    "UNION ALL SELECT FROM absurd.t_parents WHERE state = 'completed'",
)

JOB_QUEUES = (*VERSIONS, PGQUEUER.name, AWA.name, OBAN.name, PROCRASTINATE.name, GRAPHILE.name)
WORKFLOW_ENGINES = (AIOQUEUE.name, DBOS.name, ABSURD.name)
SYSTEMS = {
    system.name: system
    for system in (AIOQUEUE, RELEASE, PGQUEUER, AWA, OBAN, PROCRASTINATE, GRAPHILE, DBOS, ABSURD)
}
