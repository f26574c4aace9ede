"""What all steps share. Each is done both to the real store and to the model."""

import functools

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition

from tests.model import promises
from tests.model.model import Model

QUEUES = ["default", "mail", "mail_bulk"]


picks = st.integers(0, 30)


def pick(choices, number):
    return choices[number % len(choices)]


def on_loop(step):
    @functools.wraps(step)
    def run(self, **arguments):
        self.run(step(self, **arguments))

    return run


def when_any(*states):
    return precondition(lambda self: self.model.having(*states))


class Steps(RuleBasedStateMachine):
    def __init__(self, run, system):
        super().__init__()
        self.run, self.system, self.model = run, system, Model()
        self.states, self.uncommitted, self.is_sound = {}, [], True
        run(system.empty())
        self.processes = [run(system.register()) for _ in range(2)]

    @invariant()
    @on_loop
    async def promises_hold(self):
        await self.check()

    async def check(self):
        self.is_sound = False
        self.states = await promises.check(self.system.db, self.model, self.states)
        self.is_sound = True
