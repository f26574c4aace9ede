"""An app whose jobs wait for every kind of thing, for the tests of their page and of `show`."""

import asyncio
from contextvars import ContextVar
from types import SimpleNamespace

from pydantic import BaseModel, SecretStr

from aioqueue import AioQueue, step

tenant = ContextVar("tenant")


class Approval(BaseModel):
    by: str
    code: SecretStr | None = None


class Charge(BaseModel):
    id: str
    access_token: str
    card: SecretStr


def declare(dsn=None, key="k" * 32):
    jobs = AioQueue(dsn, context=[tenant], secret_keys=[key])
    approved, refused = jobs.signal("approved", Approval), jobs.signal("refused")
    calls = []

    async def reserve() -> list[int]:
        calls.append("reserve")
        return [1, 2]

    async def charge() -> Charge:
        calls.append("charge")
        return Charge(id="ch_1", access_token="hunter-one", card=SecretStr("hunter-two"))

    @jobs.task(name="refund")
    async def refund(order: int): ...

    @jobs.task(name="label", queue="labels")
    async def label(jams: bool = False):
        if jams:
            raise OSError("jammed")

    @jobs.task(name="pay", on_failure=refund)
    async def pay(order: int):
        await step.run("reserve", reserve)
        charged = await step.run("charge", charge)
        await step.run("fetch token", lambda: "hunter-three")
        raise ValueError(f"{charged.access_token} and hunter-three were refused")

    @jobs.task(name="approve")
    async def approve(order: int, times: int = 1, password: str = "") -> str:
        for n in range(times):
            approval = await step.wait(f"approval {n}", approved, password or order)
        return f"{approval.by} {approval.code and len(approval.code.get_secret_value())}"

    @jobs.task(name="dither")
    async def dither():
        await asyncio.gather(
            step.sleep("nap", 7200),
            step.wait_any("verdict", [(approved, 1), (refused, 1)], timeout=3 * 86400),
        )

    @jobs.task(name="ship")
    async def ship(parcels: int, jams: int = -1):
        await step.gather("labels", [label.prepare(n == jams) for n in range(parcels)])

    @jobs.task(name="march")
    async def march(steps: int):
        for n in range(steps):
            await step.run(f"step {n + 1}", reserve)

    @jobs.chunked(name="embed", size=10, within=3600)
    async def embed(texts: list[str]) -> list[int]:
        return [len(text) for text in texts]

    return SimpleNamespace(**jobs.tasks, jobs=jobs, calls=calls)


jobs = declare().jobs
