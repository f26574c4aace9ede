"""The database of a run: a server that a standby can replace, and PgBouncer in front of it."""

import asyncio
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager

import asyncpg

from aioqueue import AioQueue
from tests.chaos.app.workflows import PAYMENTS
from tests.support import shortage
from tests.support.pgbouncer import running_pgbouncer
from tests.support.proxy import Proxy
from tests.support.server import running_server
from tests.support.standby import running_standby
from tests.support.waiting import until

_SETTINGS = {"fsync": "on", "max_connections": 130, "wal_keep_size": "512MB"}
# By default, PgBouncer stays away from a server for 15 s after one failed login.
_POOLER_SETTINGS = {"default_pool_size": 20, "server_login_retry": 1}


class Database:
    def __init__(self, stack):
        self._stack = stack
        self._routes = {}
        """Each proxy, and whether it leads to the pooler."""
        self._old_logs = []
        self._server_life = stack.enter_context(ExitStack())
        self._standby_life = stack.enter_context(ExitStack())
        self._pooler_life = AsyncExitStack()
        stack.push_async_exit(self._pooler_life)

    async def create(self):
        self.server = self._server_life.enter_context(running_server(**_SETTINGS))
        await AioQueue(self.server.dsn()).migrate()
        async with self.connection() as db:
            await db.execute(PAYMENTS)
            await shortage.prepare(db)
        await self.start_pooler()

    @property
    def log(self):
        """Of all the servers so far."""
        return "".join([*self._old_logs, self.server.cluster.log.read_text(errors="replace")])

    @asynccontextmanager
    async def connection(self):
        db = await asyncpg.connect(self.server.dsn())
        try:
            yield db
        finally:
            db.terminate()

    async def route(self, is_pooled):
        """A proxy that follows the primary."""
        proxy = await self._stack.enter_async_context(Proxy(None))
        self._routes[proxy] = is_pooled
        self._redirect()
        return proxy

    async def start_pooler(self):
        pooler = running_pgbouncer(self.server.port, **_POOLER_SETTINGS)
        self._pooler_port = await self._pooler_life.enter_async_context(pooler)
        self._redirect()

    async def kill_pooler(self):
        await self._pooler_life.aclose()

    async def add_standby(self):
        """Returns when it has every commit that has been acknowledged, and will have each one."""
        standby = running_standby(self.server, **_SETTINGS)
        self._standby = await asyncio.to_thread(self._standby_life.enter_context, standby)
        await self._replicate_synchronously()

    async def fail_over(self, read_only_for):
        await asyncio.to_thread(self.server.stop, "immediate")
        self._old_logs, self.server = [self.log], self._standby
        await self.kill_pooler()
        await self.start_pooler()
        await asyncio.sleep(read_only_for)
        await asyncio.to_thread(self.server.cluster.control, "promote")
        old_life = self._server_life.pop_all()
        self._server_life.push(self._standby_life.pop_all())
        await asyncio.to_thread(old_life.close)

    async def _replicate_synchronously(self):
        has_all = "SELECT flush_lsn >= $1 AND sync_state = ANY ($2) FROM pg_stat_replication"
        async with self.connection() as db:

            async def catch_up(*states):
                written = await db.fetchval("SELECT pg_current_wal_flush_lsn()")
                await until(lambda: db.fetchval(has_all, written, states), timeout=120)

            await catch_up("async")
            await db.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
            await db.execute("SELECT pg_reload_conf()")
            await catch_up("sync")
            await asyncio.sleep(1)  # no view shows when each session has read the setting
            await catch_up("sync")

    def _redirect(self):
        for proxy, is_pooled in self._routes.items():
            proxy.server_port = self._pooler_port if is_pooled else self.server.port
