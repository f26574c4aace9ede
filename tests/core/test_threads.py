import asyncio
import threading

import pytest

from aioqueue._core.threads import Threads


async def test_calls_that_block_all_get_a_thread_among_calls_that_do_not():
    threads, barrier = Threads(20, "test"), threading.Barrier(20, timeout=30)
    for _ in range(20):
        calls = [call for _ in range(20) for call in (int, int, barrier.wait)]
        results = await asyncio.gather(*map(threads.run_to_its_end, calls))
        assert sorted(results[2::3]) == list(range(20))
    threads.close()


async def test_a_call_that_gets_no_thread_raises_and_never_runs(monkeypatch):
    threads, ran = Threads(2, "test"), []

    def refuse(thread):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="new thread"):
        patch.setattr(threading.Thread, "start", refuse)
        await threads.run_to_its_end(lambda: ran.append("refused"))
    await threads.run_to_its_end(lambda: ran.append("later"))
    assert ran == ["later"]
    threads.close()
