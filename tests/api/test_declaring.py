from dataclasses import dataclass
from datetime import datetime, timedelta

import pytest

from aioqueue import (
    AioQueue,
    ConfigError,
    EnqueueError,
    Limit,
    Rate,
    Retry,
    Snooze,
    Unique,
    Worker,
    enqueue,
    events,
)


async def sample(account: int): ...


def takes_any(*values): ...


def generates():
    yield


@dataclass
class Mailer:
    def send(self, to: str = "nobody"): ...

    def send_as(self: "Mailer", to: str): ...

    @classmethod
    def send_all(cls): ...

    @staticmethod
    def check(to): ...


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda: AioQueue(keep_finished="1 day"), "keep_finished must be seconds or a timedelta"),
        (lambda: AioQueue(shutdown_timeout=float("nan")), "shutdown_timeout"),
        (lambda: AioQueue(pool_size=0), "pool_size"),
        (lambda: AioQueue(workers=["mail"]), "list of Worker"),
        (lambda: AioQueue(retry=5), "must be a Retry"),
        (lambda: AioQueue(prune_after=1), "three times"),
        (lambda: Worker(concurrency=0), "concurrency"),
        (lambda: Worker(queues=[]), "at least one queue"),
        (lambda: Worker(queues=["a*b"]), "prefix"),
        (lambda: Retry(attempts=0), "attempts"),
        (lambda: Retry(on=ValueError()), "exception class"),
        (lambda: Retry(wait=lambda: 1), r"\(attempt, error\), not \(\)"),
        (lambda: Retry(wait=lambda attempt, error, job: 1), "wait must take"),
        (lambda: Retry(wait=lambda *, attempt: 1), "wait must take"),
        (lambda: Retry(wait=sample), "plain function"),
        (lambda: AioQueue().task(Mailer.send), "is a method"),
        (lambda: AioQueue().task(Mailer.send_all.__func__), "is a method"),
        (lambda: AioQueue().on(events.Event)(Mailer.send_as), "just the event"),
        (lambda: Limit(1, on_conflict="skip"), "block, discard"),
        (lambda: Rate(1, per=0), "more than zero"),
        (lambda: Unique(during="always"), "waiting, unfinished"),
        (lambda: Snooze(float("nan")), "zero or more"),
        (lambda: AioQueue().task("name"), "Is name= missing"),
        (lambda: AioQueue().task(takes_any), "'values' cannot be used"),
        (lambda: AioQueue().task(generates), "generator"),
        (lambda: AioQueue().task(sample, queue="a*"), "cannot hold"),
        (lambda: AioQueue().task(sample, queue="a\nb"), "printable"),
        (lambda: AioQueue().task(sample, priority=2**31), "priority"),
        (lambda: AioQueue().task(sample, retries=3), "Did you mean 'retry'"),
        (lambda: AioQueue().task(sample, limit=3), "must be a Limit"),
        (lambda: AioQueue().task(sample, limit=Limit(1, "{acount}")), "Did you mean 'account'"),
        (lambda: AioQueue().task(sample, rate=Rate(1, key=lambda user: user)), "'user'"),
        (lambda: AioQueue().around(sample), "call_next"),
        (lambda: AioQueue().resources(sample), "yield"),
        (lambda: AioQueue().on("finished"), "aioqueue.events"),
    ],
)
def test_a_bad_declaration_names_its_cause(declare, cause):
    with pytest.raises(ConfigError, match=cause):
        declare()


def test_changed_settings_are_checked_like_new_ones():
    jobs = AioQueue()
    jobs.backend.configure(schema=" mine ", shutdown_timeout=timedelta(minutes=1))
    assert (jobs.settings.schema, jobs.settings.shutdown_timeout) == ("mine", 60)
    with pytest.raises(ConfigError, match="pool_size"):
        jobs.backend.configure(pool_size=0)


def test_input_as_people_type_it():
    assert Worker(queues=" urgent, mail* ").queues == ("urgent", "mail*")
    assert Worker(polling_interval=timedelta(seconds=2)).polling_interval == 2
    assert Limit(1, on_conflict=" Discard").on_conflict == "discard"


def test_two_tasks_cannot_share_a_name():
    jobs = AioQueue()
    jobs.task(sample)
    with pytest.raises(ConfigError, match="Two tasks"):
        jobs.task(lambda: None, name=f"{__name__}.sample")


async def test_a_group_with_two_sizes_does_not_run(jobs):
    jobs.task(sample, name="a", limit=Limit(1, group="g"))
    jobs.task(sample, name="b", limit=Limit(2, group="g"))
    with pytest.raises(ConfigError, match="different terms"):
        await jobs.running().__aenter__()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"at": datetime(2030, 1, 1)}, "time zone"),
        ({"at": datetime.now().astimezone(), "delay": 1}, "not both"),
        ({"delay": float("inf")}, "delay"),
        ({"queue": ""}, "queue"),
        ({"priority": "high"}, "priority"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(EnqueueError, match=cause):
        AioQueue().task(sample).using(**options)


async def test_using_makes_a_copy_and_a_task_is_still_its_function():
    jobs = AioQueue()

    @jobs.task(queue="a")
    async def add(a: int, b: int) -> int:
        """Adds."""
        return a + b

    assert (add.using(queue="b").queue, add.queue) == ("b", "a")
    assert (await add(1, b=2), add.__doc__) == (3, "Adds.")
    assert jobs.task(lambda: 5)() == 5


async def test_a_name_is_the_same_however_the_program_starts(tmp_path, launch):
    package = tmp_path / "shop"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "mail.py").write_text(
        "from aioqueue import AioQueue\n@AioQueue().task\ndef send(): ...\nprint(send.name)"
    )
    for arguments in (["shop/mail.py"], ["-m", "shop.mail"], ["-c", "import shop.mail"]):
        program = launch(*arguments, cwd=tmp_path)
        await program.exit_code()
        assert program.output == "shop.mail.send\n"


def test_a_snooze_until_a_time_that_has_passed_is_no_wait():
    assert Snooze(timedelta(milliseconds=-3)).seconds == 0


def test_a_method_that_needs_no_hidden_instance_is_a_task():
    jobs = AioQueue()
    assert jobs.task(Mailer().send).prepare("ann").job[3] == '{"to":"ann"}'
    assert jobs.task(Mailer.check).prepare("ann").job[3] == '{"to":"ann"}'
    assert jobs.task(Mailer.send_all).prepare().job[3] == "{}"
    assert jobs.task(Mailer.send_as).prepare(Mailer(), "ann").job[3] == '{"self":{},"to":"ann"}'


async def test_annotations_may_name_a_class_that_is_defined_further_down(jobs):
    def key(order: Order) -> int:
        return order.id

    def wait(attempt: int, error: Order) -> int:
        return 0

    @jobs.resources
    async def resources() -> Order:
        yield

    @jobs.around
    async def middleware(job: Order, call_next):
        return await call_next()

    @jobs.on(events.JobFinished)
    def listener(event: Order): ...

    @jobs.task(limit=Limit(1, key), retry=Retry(wait=wait))
    async def ship(order: Order) -> Order:
        return order

    @dataclass
    class Order:
        id: int

    async with jobs.running():
        assert await (await enqueue(ship, Order(7))).result(30) == Order(7)
