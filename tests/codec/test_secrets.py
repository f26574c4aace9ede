"""Secrets in arguments and results."""

import json
import traceback
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any

import pytest
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    Secret,
    SecretBytes,
    SecretStr,
    field_serializer,
)

from aioqueue import (
    AioQueue,
    ArgumentError,
    ConfigError,
    EnqueueError,
    Limit,
    ResultError,
    Retry,
    enqueue,
)
from aioqueue.testing import sandbox
from tests.codec.test_arguments import echo_for
from tests.support.waiting import reaches

OLD, NEW = "o" * 32, "n" * 32
TEXT, BINARY = SecretStr("hunter2"), SecretBytes(b"hunter2\xff\0")


class Login(BaseModel):
    user: str = "ann"
    password: SecretStr = Field(min_length=3, alias="Password")
    balance: Decimal = Decimal(0)


class Keys(BaseModel):
    text: SecretBytes


class BinaryKeys(BaseModel):
    model_config = ConfigDict(val_json_bytes="base64")
    binary: SecretBytes


class Revealing(BaseModel):
    token: SecretStr

    @field_serializer("token", when_used="json")
    def reveal(self, token):
        return token.get_secret_value()


class Unwrapping(BaseModel):
    token: Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value)]
    other: SecretStr


class Tree(BaseModel):
    secret: SecretStr | None = None
    children: list["Tree"] = []


@dataclass
class Account:
    logins: dict[int, Login]
    key: SecretBytes
    size: int = 2**70


class Pin(Secret[str]):
    def _display(self):
        return "hidden"


LOGIN = Login(user="bob", Password=TEXT, balance=Decimal("0.1000000000000000000001"))


def task_for(annotation, keys=(NEW,)):
    return AioQueue(secret_keys=keys).task(echo_for(annotation))


def stored_and_restored(annotation, value):
    task = task_for(annotation)
    stored = task.prepare(value).job[3]
    return stored, task.template.definition.codec.decode(stored)["value"]


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (SecretStr, TEXT),
        (SecretStr, SecretStr("")),
        (SecretStr, SecretStr("*" * 10)),
        (SecretStr, SecretStr('hunter "\0\N{SNOWMAN}')),
        (SecretBytes, BINARY),
        (SecretStr | None, TEXT),
        (int | SecretStr, TEXT),
        (Secret[date], Secret[date](date(1999, 1, 2))),
        (Pin, Pin("hunter2")),
        (set[SecretStr], {SecretStr(f"hunter{n}") for n in range(20)}),
        (tuple[float, SecretStr], (1e16, TEXT)),
        (Login, LOGIN),
        (Account, Account({7: LOGIN}, BINARY)),
        (tuple[Keys, SecretBytes], (Keys(text=b"hunter2"), BINARY)),
        (BinaryKeys, BinaryKeys(binary=BINARY)),
        (Revealing, Revealing(token=TEXT)),
        (Unwrapping, Unwrapping(token=TEXT, other=SecretStr("hunter3"))),
        (Tree, Tree(children=[Tree(), Tree(children=[Tree(secret=TEXT)])])),
    ],
)
def test_a_secret_comes_back_and_is_not_stored(annotation, value):
    stored, restored = stored_and_restored(annotation, value)
    assert restored == value
    assert "$secret" in stored
    assert not any(text in stored for text in ("hunter", "aHVudGVy", "1999-"))

    codec = task_for(annotation).template.definition.codec
    result = codec.encode_result(value)
    assert "hunter" not in result and codec.decode_result(result) == value


@pytest.mark.parametrize("annotation", [Login, Revealing])
def test_the_rest_stays_readable(annotation):
    value = LOGIN if annotation is Login else Revealing(token=TEXT)
    stored, _ = stored_and_restored(tuple[str, annotation], ("plain", value))
    assert json.loads(stored)["value"][0] == "plain"


def test_data_that_looks_like_a_secret_stays_data():
    sealed = json.loads(stored_and_restored(SecretStr, TEXT)[0])["value"]
    assert stored_and_restored(tuple[dict, SecretStr | None], (sealed, None))[1] == (sealed, None)

    @AioQueue(secret_keys=[NEW]).task
    def task(data: dict, **tokens: SecretStr): ...

    decoded = task.template.definition.codec.decode(task.prepare(sealed, token=TEXT).job[3])
    assert decoded == {"data": sealed, "token": TEXT}


@pytest.mark.parametrize(
    ("annotation", "value", "keys", "cause"),
    [
        (SecretStr, TEXT, [], "needs AioQueue.secret_keys"),
        (Login, LOGIN, [], "needs AioQueue.secret_keys"),
        (Any, TEXT, [NEW], "Annotate it as SecretStr"),
        (SecretStr, "hunter2", [NEW], "its annotation"),
        (Keys, Keys(text=BINARY), [NEW], "val_json_bytes"),
        (dict[SecretStr, int], {TEXT: 1}, [NEW], "would not come back"),
        (SecretStr, SecretStr("hunter2" * 500_000), [NEW], "4 MiB"),
    ],
)
def test_refusals_name_the_cause_and_not_the_secret(annotation, value, keys, cause):
    with pytest.raises(EnqueueError, match=cause) as refusal:
        task_for(annotation, keys).prepare(value)
    assert "hunter" not in str(refusal.value)


def test_a_secret_that_no_longer_fits_is_in_no_frame():
    stored = task_for(SecretStr).prepare(TEXT).job[3]
    with pytest.raises(ArgumentError) as refusal:
        task_for(Secret[int]).template.definition.codec.decode(stored)
    frames = traceback.TracebackException.from_exception(refusal.value, capture_locals=True)
    assert "hunter" not in "".join(frames.format())


@pytest.mark.parametrize("keys", [NEW, None, ["hunter2"], [None], [NEW, ""]])
def test_unusable_keys_are_refused_and_not_shown(keys):
    with pytest.raises(ConfigError, match="secret_keys") as refusal:
        AioQueue(secret_keys=keys)
    assert "hunter" not in str(refusal.value)
    assert NEW not in repr(AioQueue(secret_keys=[NEW]).settings)


@pytest.mark.parametrize("key", [NEW, f"{NEW}\n", NEW.encode(), SecretStr(NEW)])
def test_a_stored_secret_is_read_with_any_form_of_its_key(key):
    token = (
        "gAAAAABrPARqW3Km6eVTHwPCAZ9gdYnqyQf68D7kc4fug-spfQ"
        "imvCGKwYv5cbdJI6y5kQs_CkoLfvTVLdZHL_kPcxSH_Tnh5w=="
    )
    codec = task_for(SecretStr, [OLD, key]).template.definition.codec
    assert codec.decode(json.dumps({"value": {"$secret": token}})) == {"value": TEXT}


@pytest.mark.parametrize(
    "rules",
    [
        {"unique": True},
        {"limit": Limit(1, key="user/{value}")},
        {"limit": Limit(1, key=lambda value: value.get_secret_value().lower())},
        {"fair": "{value}"},
    ],
)
def test_a_key_cannot_be_made_from_a_guess_without_the_first_secret_key(rules):
    def options(keys, text="guess"):
        task = AioQueue(secret_keys=keys).task(echo_for(SecretStr), **rules)
        return task.prepare(SecretStr(text)).job[4]

    assert options([OLD]) == options([OLD, NEW])
    assert options([OLD]) != options([NEW])
    assert options([OLD]) != options([OLD], "another")


async def test_no_table_or_log_holds_a_secret(jobs, db, capsys):
    @jobs.task(unique=True, limit=Limit(1, key="{login.password}"))
    def sign_in(login: Login, fails: bool = False) -> SecretStr:
        assert not fails, login
        return login.password

    jobs.configure(secret_keys=[NEW])
    for _ in range(2):  # as when a script imports itself
        jobs.recurring("daily", "@daily", sign_in.prepare(LOGIN))
    with pytest.raises(ConfigError, match="Two schedules"):
        jobs.recurring(
            "daily",
            "@daily",
            sign_in.prepare(LOGIN.model_copy(update={"password": SecretStr("other")})),
        )
    async with jobs.running():
        assert await (await enqueue(sign_in, LOGIN)).result(30) == TEXT
        await reaches(await enqueue(sign_in, LOGIN, True), "failed")
        await jobs.admin.schedule("hourly", "@hourly", sign_in.prepare(LOGIN))
        assert await (await jobs.admin.run_schedule("hourly")).result(30) == TEXT
        waiting = [await enqueue(sign_in.using(delay=60), LOGIN) for _ in range(2)]
        assert waiting[1].duplicate

    tables = await db.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'aioqueue'")
    dump = [await db.fetch(f"SELECT row::text FROM aioqueue.{name} AS row") for [name] in tables]
    dump = "".join(row[0] for rows in dump for row in rows)
    assert "$secret" in dump and "hunter" not in dump
    log = capsys.readouterr().out
    assert "job failed" in log and "hunter" not in log


@pytest.mark.parametrize(("keys", "cause"), [([], "is not set"), ([NEW], "none of the")])
async def test_a_job_fails_without_its_key_and_can_be_retried(jobs, keys, cause):
    task = jobs.task(echo_for(SecretStr), retry=Retry(wait=0))
    jobs.configure(secret_keys=[OLD])
    async with jobs:
        job = await enqueue(task, TEXT)

    jobs.configure(secret_keys=keys)
    async with jobs.running():
        [error] = (await reaches(job, "failed")).errors
        assert error.type == "ArgumentError" and cause in error.message

    jobs.configure(secret_keys=[NEW, OLD])
    async with jobs.running():
        await jobs.admin.retry(job.id)
        assert await job.result(30) == TEXT

    jobs.configure(secret_keys=[OLD])  # the result has the new key
    async with jobs:
        with pytest.raises(ResultError, match="none of the secret_keys"):
            await job.result(30)


async def test_a_test_can_assert_on_a_secret(server):
    jobs = AioQueue(secret_keys=[NEW])
    task = jobs.task(echo_for(SecretStr))
    async with sandbox(jobs, server.dsn()) as job_queue:
        await enqueue(task, TEXT)
        await job_queue.assert_enqueued(task, TEXT)
        with pytest.raises(AssertionError):
            await job_queue.assert_enqueued(task, SecretStr("other"))
