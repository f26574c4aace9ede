"""Random sequences of everything that can happen to jobs, with the promises checked after each.

AIOQUEUE_TEST_SEED and AIOQUEUE_TEST_EXAMPLES explore further than CI does.
"""

import asyncio
import os

import hypothesis
import pytest
from hypothesis import HealthCheck
from hypothesis.stateful import run_state_machine_as_test

from tests.model.machine import QueueMachine, WorkflowMachine
from tests.model.system import System

# A few tasks at a time, so that their jobs contend.
MIXES = {
    "plain": ["plain", "rare"],
    "unique": ["unique_waiting", "unique_unfinished", "plain"],
    "limits": ["limited", "dropping"],
    "rates": ["rated", "both"],
    "ordered": ["ordered_rated", "ordered"],
    "fair": ["fair", "fair", "plain"],
    "fair gate": ["fair_limited", "fair"],
}
WORKFLOW_MIXES = {
    "workflows": ["plain", "handled", "expiring"],
    "limited workflows": ["limited", "ordered", "plain"],
}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("mix", [*MIXES, *WORKFLOW_MIXES])
def test_the_promises_hold_after_every_step(dsn, mix):
    system = System()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:

        @hypothesis.seed(int(os.environ.get("AIOQUEUE_TEST_SEED", "0")))
        def machine():
            if mix in MIXES:
                return QueueMachine(runner.run, system, MIXES[mix])
            return WorkflowMachine(runner.run, system, WORKFLOW_MIXES[mix])

        runner.run(system.open(dsn))
        try:
            run_state_machine_as_test(
                machine,
                settings=hypothesis.settings(
                    max_examples=int(os.environ.get("AIOQUEUE_TEST_EXAMPLES", "12")),
                    stateful_step_count=40,
                    deadline=None,
                    report_multiple_bugs=False,
                    database=None,
                    # Shrinking takes minutes, and a sequence is short enough to read.
                    phases=[hypothesis.Phase.generate],
                    suppress_health_check=list(HealthCheck),
                ),
            )
        finally:
            runner.run(system.close())
