"""Clears finished jobs and spent bookkeeping."""

from aioqueue._runtime.role import Role
from aioqueue._store import clearing

BATCH_SIZE = 2000


class Janitor(Role):
    """Takes small batches, one after another for as long as they come back full."""

    name = "janitor"
    _after_key = ""
    """Unique keys can be millions, so each step looks at one batch and the next goes on from it."""

    async def poll(self) -> float:
        age, size = self.settings.keep_finished, self.budget(BATCH_SIZE)
        if age is not None:
            _, has_more = await clearing.clear_finished(
                self.database, age, size, self.budget(clearing.MOST_BYTES), is_janitor=True
            )
            if has_more:
                return 0
        self._after_key = await clearing.sweep_unique_keys(self.database, self._after_key, size)
        if await clearing.clear_leftovers(self.database, age, size) == size:
            return 0
        return 10 if age is None else min(max(age / 10, 0.5), 10)
