import re

from tests.support.waiting import until


async def test_schedules_are_listed_run_and_removed(shell, jobs):
    assert (await shell("schedules", "list")).out == "No schedules.\n"
    await jobs.admin.schedule("a b", "0 3 * * *", jobs.remote("pid").prepare())
    await jobs.admin.schedule("c", 5400, jobs.remote("pid", unique="one").prepare())
    page = await shell("schedules", "list", "--limit", 1)
    assert re.search(r"a b +0 3 \* \* \* UTC +pid +admin +never", page.out)
    assert "--after 'a b'" in page.err
    assert "every 1:30:00" in (await shell("schedules", "list", "--after", "a b")).out

    job = (await shell("schedules", "run", "c", "--json")).json()
    assert (await jobs.job(job["id"]).info()).task == "pid"
    assert "Nothing was enqueued" in (await shell("schedules", "run", "c")).out
    [listed] = (await shell("schedules", "list", "--prefix", "c", "--json")).json()
    assert listed["last_run_at"]

    assert "--yes" in (await shell("schedules", "remove", "c")).refusal()
    terminal = shell.on_terminal("schedules", "remove", "c")
    await terminal.asks("Remove the schedule 'c' (pid, every 1:30:00)?")
    terminal.type("y\n")
    assert await terminal.exit_code() == 0
    assert [each.key for each in await jobs.admin.schedules()] == ["a b"]
    for command in (["run", "a"], ["remove", "a", "--yes"]):
        assert "There is no schedule 'a'" in (await shell("schedules", *command)).refusal()


async def test_a_schedule_in_running_code_is_not_removed(shell, jobs):
    shell.start("run", shell.app_with("jobs.recurring('tick', '@yearly', pid.prepare())"))
    await until(jobs.admin.schedules)
    assert "declared in code" in (await shell("schedules", "remove", "tick", "--yes")).refusal()
