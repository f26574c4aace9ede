"""Reports what became of a lane's jobs, and announces it once that is committed."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from aioqueue import events
from aioqueue._core import clock
from aioqueue._core.logs import logs_each_job
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.execution import Execution
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._runtime.worker.slots import Slots
from aioqueue._store.exchanges import Answer, Report

_SUCCESS = Outcome(events.JobFinished)


def is_awaited(process: Process, jobs: Iterable[Execution]) -> bool:
    """Whether a caller, or another job, may be waiting for one of these to be settled."""
    awaited = process.client.results.waiters
    return any(
        job.outcome or job.result or job.gate_key or job.details or job.id in awaited
        for job in jobs
    )


def _calls_for_dispatcher(soon: float, outcome: dict[str, Any]) -> bool:
    """Any other ending may cancel or start jobs. The answer tells of a failure's handler."""
    if outcome["state"] == "waiting":
        return bool((outcome["delay"] or 0) < soon)
    return bool(outcome["state"] != "failed")


class Settlement:
    """The first of the jobs that have ended. They stay in their slots until it is confirmed."""

    def __init__(self, process: Process, slots: Slots, most_jobs: int, most_bytes: int) -> None:
        self._process = process
        self._slots = slots
        self.report = report = Report()
        self.jobs = slots.ended[:most_jobs]
        self._started = slots.started.copy()
        void_serial = process.last_void_serial  # claims made under an id that has been pruned

        for execution in self._started:
            if execution.asyncio_task:  # else its outcome says so
                report.started.append(execution.id)
                report.started_claims.append(execution.claim)
        size = 0
        for count, execution in enumerate(self.jobs):
            if size > most_bytes:
                del self.jobs[count:]
                break
            if execution.claim <= void_serial:
                continue
            if outcome := execution.outcome:
                has_started = execution.began is not None
                report.outcomes.append(
                    outcome.stored(execution.id, execution.claim, has_started=has_started)
                )
                size += len(outcome.description["traceback"]) if outcome.description else 0
                continue
            report.finished.append(execution.id)
            report.finished_claims.append(execution.claim)
            if execution.result is not None:
                report.result_ids.append(execution.id)
                report.results.append(execution.result)
                size += len(execution.result)

    @property
    def slots_freed(self) -> int:
        followers = self._slots.followers
        return len(self.jobs) - (len(followers.intersection(self.jobs)) if followers else 0)

    def confirm(self, answer: Answer) -> None:
        if self._slots.followers:
            self._slots.followers.difference_update(self.jobs)
        del self._slots.ended[: len(self.jobs)]
        del self._slots.started[: len(self._started)]
        if self.jobs or self._started:
            self._count()
            self._wake_others(answer)
            self._announce(answer.cancelled)

    def _count(self) -> None:
        activity, successes = self._process.client.activity, self.jobs
        if self.report.outcomes:
            successes = [job for job in self.jobs if not job.outcome]
            for job in self.jobs:
                if job.outcome:
                    job.outcome.count(activity, job.task, job.queue, job.duration)
        activity.count_successes(successes)

    def _wake_others(self, answer: Answer) -> None:
        """For the retries, waiters and callbacks that this has let in, and awaited results."""
        client = self._process.client
        if topics := self._topics(answer):
            client.notifier.send(topics, len(self.jobs))
        if client.results.waiters and any(job.id in client.results.waiters for job in self.jobs):
            client.results.wakeup.set()

    def _topics(self, answer: Answer) -> tuple[str, ...]:
        linked = [job for job in self.jobs if job.gate_key or job.details]
        if answer.was_awaited or answer.cancelled or self._needs_dispatcher(linked):
            return "queues", "dispatcher"
        may_have_readied_jobs = self._started or any(
            job.gate_key or job.details["batch_id"] for job in linked
        )
        return ("queues",) if may_have_readied_jobs else ()

    def _needs_dispatcher(self, linked: list[Execution]) -> bool:
        """Before its next regular step, at which it would see the rest in time."""
        soon = self._process.client.settings.dispatch_interval
        return (
            any(job.details.get("next_gate_key") or job.details.get("parent_id") for job in linked)
            or any(map(partial(_calls_for_dispatcher, soon), self.report.outcomes))
            or self._starts_need_dispatcher(soon)
        )

    def _starts_need_dispatcher(self, soon: float) -> bool:
        tasks, slots = self._process.declarations.tasks, self._slots
        started = [tasks[name] for name in {job.task for job in self._started}]
        if any(len(task.gates) > 1 for task in started):
            return True
        period = min((task.gates[0].period or soon for task in started), default=soon)
        # Once it knows of one cool-down, it comes back for that, and then sees the later ones.
        if period < soon and (now := clock.monotonic()) - slots.cooldown_told_at > period / 2:
            slots.cooldown_told_at = now
            return True
        return False

    def _announce(self, cancelled: Collection[int]) -> None:
        """`cancelled` are the jobs that ended so, whatever their outcome said."""
        process = self._process
        is_observed = process.hooks.listeners or logs_each_job()
        for job in self.jobs if is_observed or self.report.outcomes else ():
            if job.claim > process.last_void_serial and (is_observed or job.outcome):
                outcome = job.outcome or _SUCCESS
                if job.id in cancelled:
                    outcome = outcome.overruled()
                about = job.id, job.task, job.queue, job.attempt, job.duration
                outcome.announce(process.hooks, *about, job.metadata)
