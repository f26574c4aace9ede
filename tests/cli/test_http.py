import os
import signal
import socket

import pytest

from aioqueue._core.sockets import listen
from tests.cli.shell import APP
from tests.cli.test_run import PATIENT, both_ways
from tests.integrations.samples import total
from tests.support.server import free_port
from tests.support.waiting import reaches, until


@both_ways
async def test_it_answers_with_every_slot_busy_and_while_stopping(shell, submit, mode):
    worker = shell.start("run", shell.app_with(PATIENT), "--concurrency", 1, "--http", 0, *mode)
    names = "ab" if mode else "a"
    for name in names:
        await submit("hold", name=name)
        await shell.holder_of(name)
    assert (await worker.answers("/ready", 200))["live"]

    worker.send(signal.SIGTERM)
    assert "stopping" in (await worker.answers("/ready", 503))["problems"]
    assert (await worker.get("/live")).status_code == 200
    metrics = await worker.metrics()
    assert total(metrics, "aioqueue_queue_jobs", state="claimed") == len(names)
    for name in names:
        shell.release(name)
    assert await worker.exit_code() == 0


async def test_live_fails_while_the_loop_is_stalled(shell, submit):
    app = shell.app_with("jobs.backend.configure(prune_after=2, stall_timeout=2)")
    worker = shell.start("run", app, "--http", 0)
    await submit("block", name="a")
    await shell.holder_of("a")
    assert not (await worker.answers("/live", 503))["ready"]
    assert (await worker.get("/metrics")).status_code == 200
    shell.release("a")
    await worker.answers("/live", 200)


@pytest.mark.parametrize("own_call", ["", "prometheus.instrument(jobs)"])
async def test_metrics_add_up_over_children_past_and_present(shell, submit, own_call):
    app = shell.app_with(
        f"""
        import prometheus_client
        from aioqueue.integrations import prometheus
        {own_call}
        orders = prometheus_client.Counter("shop_orders", "The app's own metric.")

        @jobs.task(name="order")
        async def order():
            orders.inc()
        """
    )
    shell.env["TMPDIR"] = str(shell.directory)
    options = ["--processes", 2, "--max-jobs", 2, "--concurrency", 1, "--http", 0]
    parent = shell.start("run", app, *options)
    for job in [await submit("order") for _ in range(10)]:
        await job.result(timeout=100)
    await parent.started(6)
    doomed = await submit("hold", name="a")
    os.kill(await shell.holder_of("a"), signal.SIGKILL)
    await reaches(doomed, "failed")

    async def complete():
        text = await parent.metrics()
        return total(text, "aioqueue_jobs_settled_total") == 11 and text

    metrics = await until(complete)
    assert total(metrics, "aioqueue_jobs_settled_total", task="hold", outcome="failed") == 1
    assert total(metrics, "aioqueue_job_run_seconds_count", task="order") == 10
    assert total(metrics, "shop_orders_total") == 10
    assert total(metrics, "aioqueue_queue_jobs", state="failed") == 1
    assert len(list(shell.directory.glob("aioqueue-metrics-*/counter_*"))) <= 5

    parent.send(signal.SIGTERM)
    assert await parent.exit_code() == 0
    assert not list(shell.directory.glob("aioqueue-metrics-*"))


async def test_the_port_can_be_used_again_at_once(shell):
    port = free_port()
    first = shell.start("run", APP, "--http", f"127.0.0.1:{port}")
    await first.get("/live")
    first.send(signal.SIGTERM)
    await first.exit_code()
    second = shell.start("run", APP, "--http", f"127.0.0.1:{port}")
    assert (await second.answers("/ready", 200))["problems"] == []


def test_answers_are_not_held_back_for_an_acknowledgement():
    with (
        listen("A server", "127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
