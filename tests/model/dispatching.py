"""The steps of dispatchers, and of time."""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from tests.model import gates, workflows
from tests.model.steps import Steps, on_loop, when_any

batch_sizes = st.sampled_from([1000, 1, 2])


class DispatcherSteps(Steps):
    @when_any("due", "suspended", "deleted")
    @rule(size=batch_sizes)
    @on_loop
    async def dispatch_once(self, size):
        await self.dispatch(size)

    async def dispatch(self, size):
        """Returns whether anything moved."""
        has_moved = False
        async for has_done_something in self.system.dispatch(size):
            has_moved |= has_done_something
            await self.check()
        return has_moved

    async def dispatch_all(self, size=1000):
        for _ in range(200):
            if not await self.dispatch(size):
                workflows.check_at_rest(self.model)
                return gates.check_at_rest(self.model, self.snapshot)
        raise AssertionError("the dispatcher never comes to rest")

    @precondition(lambda self: self.model.starts or self.model.paused_rates)
    @rule()
    @on_loop
    async def let_a_period_pass(self):
        await self.end_cooldowns()

    async def end_cooldowns(self):
        await self.system.let_a_period_pass()
        self.model.starts.clear()
        self.model.paused_rates.clear()
