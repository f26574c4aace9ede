"""What the tables hold at one moment."""

import json
from collections import Counter
from dataclasses import dataclass, field

_QUERY = """
    SELECT (SELECT json_agg(job) FROM (
                SELECT id, state, task, arguments ->> 'key' AS key, attempts, process_id, result
                FROM aioqueue.job_states) AS job) AS jobs,
           (SELECT json_agg(id) FROM aioqueue.jobs) AS ids,
           (SELECT json_agg(id) FROM (
                SELECT job_id FROM aioqueue.scheduled_executions
                UNION ALL SELECT job_id FROM aioqueue.blocked_executions
                UNION ALL SELECT generate_series(first_id, last_id) FROM aioqueue.ready_executions
                UNION ALL SELECT unnest(ids) FROM aioqueue.claimed_executions
                UNION ALL SELECT job_id FROM aioqueue.suspended_executions
                UNION ALL SELECT job_id FROM aioqueue.failed_executions
                UNION ALL SELECT job_id FROM aioqueue.finished_executions) AS own (id)) AS placed,
           (SELECT json_agg(id) FROM aioqueue.deleted_jobs) AS unswept,
           (SELECT json_agg(own) FROM aioqueue.ready_executions AS own) AS runs,
           (SELECT json_agg(own) FROM aioqueue.scheduled_executions AS own) AS scheduled,
           (SELECT json_agg(own) FROM aioqueue.blocked_executions AS own) AS waiters,
           (SELECT json_agg(own) FROM aioqueue.slots AS own) AS slots,
           (SELECT json_agg(own) FROM (
                SELECT *, paused_until > now() AS is_paused FROM aioqueue.semaphores) AS own)
               AS semaphores,
           (SELECT json_agg(own) FROM (
                SELECT unnest(keys) AS key, unnest(starts) AS starts,
                       started_at + period <= now() AS is_over
                FROM aioqueue.cooldowns JOIN aioqueue.gates ON name = gate) AS own) AS cooldowns,
           (SELECT json_agg(own) FROM aioqueue.steps AS own) AS steps,
           (SELECT json_agg(value) FROM aioqueue.signals) AS signals,
           (SELECT json_agg(id) FROM aioqueue.claimed_executions, unnest(cancelling) AS id)
               AS cancelling,
           (SELECT json_agg(key) FROM aioqueue.pending_admissions, unnest(keys) AS key) AS requests
"""


@dataclass
class Snapshot:
    jobs: list = field(default_factory=list)
    ids: list = field(default_factory=list)
    placed: list = field(default_factory=list)
    """The id in each execution row, but for those of finished groups, which may outlive a job."""
    unswept: list = field(default_factory=list)
    """Jobs that were deleted by hand, and may still hold something."""
    runs: list = field(default_factory=list)
    scheduled: list = field(default_factory=list)
    waiters: list = field(default_factory=list)
    slots: list = field(default_factory=list)
    semaphores: list = field(default_factory=list)
    cooldowns: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    signals: list = field(default_factory=list)
    """Their values."""
    cancelling: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    def __post_init__(self):
        self.states = {job["id"]: job["state"] for job in self.jobs}
        self.waits_at = {waiter["job_id"]: waiter["key"] for waiter in self.waiters}
        self.run_of = {
            job_id: (run["last_id"], run["ready_at"])
            for run in self.runs
            for job_id in range(run["first_id"], run["last_id"] + 1)
        }
        self.held = Counter(slot["key"] for slot in self.slots)
        self.cooling, self.cooled = Counter(), Counter()
        for cooldown in self.cooldowns:
            counts = self.cooled if cooldown["is_over"] else self.cooling
            counts[cooldown["key"]] += cooldown["starts"]

    @classmethod
    async def take(cls, db):
        row = await db.fetchrow(_QUERY)
        return cls(**{name: json.loads(text or "[]") for name, text in row.items()})

    def keys_held_by(self, job_id):
        return {slot["key"] for slot in self.slots if slot["job_id"] == job_id}
