from tests.cli.shell import APP


async def test_a_sound_app_needs_no_database(offline):
    result = await offline("check", APP)
    assert (result.status, result.err) == (0, "")
    assert result.out.startswith("No problems in ")


async def test_every_problem_is_listed_once(offline):
    offline.write(
        "shop.py",
        """\
        from aioqueue import AioQueue, Limit, Retry, Worker
        print("noise")
        jobs = AioQueue("mysql://shop:hunter2@localhost/shop", workers=[Worker(["default"])])

        @jobs.task
        async def starred(*values): ...
        @jobs.task(quue="mail")
        async def misspelt(): ...
        @jobs.task(retry=Retry(attempts=0))
        async def hopeless(): ...
        @jobs.task(limit=Limit(1, key="{acount}"))
        async def limited(account: int): ...
        @jobs.task
        async def unresolved(order: "Order"): ...
        @jobs.task(queue="mail")
        async def unserved(): ...
        @jobs.task
        async def fine(days: int): ...

        jobs.recurring("a", "every day", fine.prepare(1))
        jobs.recurring("b", "@daily", fine.prepare("many"))
        jobs.recurring("c", "@daily", fine.using(queue="slow").prepare(1))
        jobs.recurring("of-a-refused-task", "@daily", starred.using(priority=1).prepare(1))
        jobs.recurring("served-elsewhere", "@daily", jobs.remote("bill", queue="bills").prepare())
        """,
    )
    result = await offline("check", "shop:jobs", "--json")
    expected = [
        "shop.py:5: Task shop.starred",
        "shop.py:7: 'quue' is not an option",
        "shop.py:9: Retry's attempts",
        "shop.py:11: Task shop.limited: a key uses 'acount'",
        "shop.py:20: Schedule 'a'",
        "shop.py:21: shop.fine: argument 'days'",
        "Task shop.unresolved: its annotations",
        "Task shop.unserved uses the queue 'mail', which no configured worker serves",
        "Schedule 'c' uses the queue 'slow'",
        "The DSN must be",
    ]
    assert result.status == 1
    for problem, beginning in zip(result.json()["problems"], expected, strict=True):
        assert problem.startswith(beginning)
    assert "hunter2" not in result.out
    assert (await offline("check", "shop:jobs")).out.endswith("Found 10 problems.\n")


async def test_a_retry_must_move_to_a_queue_that_is_served(offline):
    offline.write(
        "shop.py",
        """\
        from aioqueue import AioQueue, Retry, Worker
        jobs = AioQueue(workers=[Worker(["default"])], retry=Retry(queue="slow"))
        @jobs.task
        async def work(): ...
        """,
    )
    [problem] = (await offline("check", "shop:jobs", "--json")).json()["problems"]
    assert "shop.work, for its retry on builtins.Exception, uses the queue 'slow'" in problem


async def test_an_import_that_trips_over_a_refused_task(offline):
    app = offline.app_with("@jobs.task\ndef bad(*values): ...\nprint(bad.name)")
    result = await offline("check", app, "--json")
    first, second = result.json()["problems"]
    assert "custom.bad" in first
    assert "The import stopped early" in second


async def test_a_bad_setting_or_reference_is_a_problem_too(offline):
    for app in [offline.app_with("AioQueue(pool_size=0)"), "nowhere:jobs"]:
        result = await offline("check", app, "--json")
        assert (result.status, len(result.json()["problems"])) == (1, 1)
