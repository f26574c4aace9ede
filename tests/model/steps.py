"""What all steps share. Each is done both to the real store and to the model."""

import functools

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition

from tests.model import promises
from tests.model.model import Model
from tests.model.order import Turns
from tests.model.snapshot import Snapshot

QUEUES = ["default", "mail", "mail_bulk"]


picks = st.integers(0, 30)


def pick(choices, number):
    return choices[number % len(choices)]


def on_loop(step):
    @functools.wraps(step)
    def run(self, **arguments):
        was_sound, self.is_sound = self.is_sound, False
        self.run(step(self, **arguments))
        self.is_sound = was_sound

    return run


def when_any(*states):
    return precondition(lambda self: self.model.having(*states))


class Steps(RuleBasedStateMachine):
    def __init__(self, run, system, tasks):
        super().__init__()
        self.run, self.system, self.model = run, system, Model()
        self.tasks = tasks
        self.snapshot, self.turns = Snapshot(), Turns()
        self.uncommitted, self.claimants, self.is_sound = [], {}, True
        self.unsent = None
        """The signal of a transaction that is open."""
        run(system.empty())
        self.processes = [run(system.register(place)) for place in range(2)]

    @invariant()
    @on_loop
    async def promises_hold(self):
        await self.check()

    async def check(self):
        before, self.snapshot = self.snapshot, await Snapshot.take(self.system.db)
        promises.check(self.model, before, self.snapshot)
