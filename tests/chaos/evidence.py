"""What the audit needs besides the ledger, gathered when a run is over."""

from collections import Counter
from dataclasses import dataclass, field

from tests.chaos.app.options import SECRET

UNENDED = ("scheduled", "blocked", "ready", "claimed", "suspended")

_CHUNKED_JOBS = "SELECT 'token ' || (arguments ->> 'tokens'), id FROM aioqueue.jobs WHERE task = $1"
_WAITS = """
    SELECT id, date_part('epoch', CASE state WHEN 'discarded' THEN finished_at
                                  ELSE coalesce(started_at, finished_at) END - enqueued_at)
    FROM aioqueue.job_states WHERE task = 'expiring' AND attempts <= 1
"""
_BARE_SECRETS = """
    SELECT id FROM aioqueue.jobs WHERE strpos(arguments::text, $1) > 0
    UNION ALL SELECT job_id FROM aioqueue.finished_executions WHERE strpos(result::text, $1) > 0
    UNION ALL SELECT job_id FROM aioqueue.steps WHERE strpos(value::text, $1) > 0
"""


@dataclass
class Evidence:
    began: float = 0
    calm_at: float = 0
    faults: list = field(default_factory=list)
    recovery_limit: float = 15
    mishaps: list = field(default_factory=list)
    exits: list = field(default_factory=list)
    """The name, pid and status of each process that has ended, but for producers that are done."""
    long_lived: dict = field(default_factory=dict)
    states: dict = field(default_factory=dict)
    """Each job's task and state."""
    chunked_jobs: dict = field(default_factory=dict)
    """Their ids, by what the ledger calls them."""
    waits: dict = field(default_factory=dict)
    """For how long each expiring job waited for its first start, or to be discarded."""
    payments: Counter = field(default_factory=Counter)
    bare_secrets: list = field(default_factory=list)
    slots: list = field(default_factory=list)
    """Those that are still held."""
    server_log: str = ""

    def read_fleet(self, fleet):
        for member in fleet.members:
            for life in member.lives:
                if life.poll() or (life.poll() == 0 and member in fleet.workers):
                    self.exits.append((member.name, life.pid, life.returncode))
        long_lived = [fleet.workers[0], *fleet.producers]
        self.long_lived = {member.process.pid: member.name for member in long_lived}

    async def read_database(self, database):
        async with database.connection() as db:
            rows = await db.fetch("SELECT id, task, state FROM aioqueue.job_states")
            self.states = {job_id: (task, state) for job_id, task, state in rows}
            self.chunked_jobs = dict(await db.fetch(_CHUNKED_JOBS, "chunked"))
            self.waits = dict(await db.fetch(_WAITS))
            self.payments = Counter(job_id for (job_id,) in await db.fetch("TABLE payments"))
            self.bare_secrets = [job_id for (job_id,) in await db.fetch(_BARE_SECRETS, SECRET)]
            self.slots = await db.fetch("SELECT job_id, key FROM aioqueue.slots")
        self.server_log = database.log
