"""A task receives what was enqueued, or enqueue refuses."""

import enum
import json
from collections import defaultdict, deque
from contextvars import Context, ContextVar
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import pendulum
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    WrapValidator,
    validate_call,
)

from aioqueue import AioQueue, ArgumentError, ConfigError, EnqueueError, enqueue
from aioqueue._codec.signatures import Codec


class Colour(enum.Enum):
    RED = 1


class Size(enum.StrEnum):
    SMALL = "small"


class Level(enum.IntEnum):
    LOW = 1


class Point(NamedTuple):
    x: int
    y: int


@dataclass
class Parcel:
    label: bytes
    weight: float


class Line(BaseModel):
    unit_price: Decimal = Field(alias="unitPrice")
    parcel: Parcel | None = None


class SpecialLine(Line):
    note: str = ""


class Login(BaseModel):
    password: SecretStr


class Hidden(BaseModel):
    token: str = Field("", exclude=True)


class Upload(BaseModel):
    content: bytes


def echo_for(annotation):
    def echo(value):
        return value

    echo.__annotations__ = {"value": annotation, "return": annotation}
    return echo


def nested(depth):
    return [nested(depth - 1)] if depth else 1


KEPT = [
    (UUID, uuid4()),
    (datetime, datetime(2030, 1, 2, 3, 4, 5, 678, tzinfo=UTC)),
    (datetime, datetime(2030, 1, 2, 3, 4, 5)),
    (date, date(2030, 1, 2)),
    (timedelta, timedelta(days=400, microseconds=1)),
    (Decimal, Decimal("1.10")),
    (Colour, Colour.RED),
    (Size, Size.SMALL),
    (bytes, b"\x00\xff"),
    (int, 2**80),
    (int, -(2**63)),
    (float, 1e16),
    (str, "nul \x00 'quote' \\ \U0001f600"),
    (str | None, None),
    (Literal["a", "b"], "b"),
    (tuple[int, str], (1, "a")),
    (Point, Point(1, 2)),
    (deque[int], deque([1])),
    (defaultdict[str, int], defaultdict(int, a=1)),
    (time, time(9, tzinfo=UTC)),
    (set[UUID], {uuid4(), uuid4()}),
    (dict[int, list[Colour]], {2: [Colour.RED], 1: []}),
    (Parcel, Parcel(b"\xfe", 1.5)),
    (Line, Line(unitPrice=Decimal("2.50"), parcel=Parcel(b"x", 2.0))),
    (Any, {"z": [1, 2.0, None, True], "a": 2**70}),
    (Any, nested(64)),
    (Annotated[Decimal, BeforeValidator(lambda value: value), Field(gt=0)], Decimal("1.10")),
    (list[Annotated[date | None, BeforeValidator(lambda value: value or None)]], [date.max]),
    (Annotated[datetime, WrapValidator(lambda value, read: read(value))], datetime(2030, 1, 2)),
    (Annotated[tuple[UUID, bytes], BeforeValidator(lambda value: value)], (uuid4(), b"\xff")),
    (dict[Level, Literal[Size.SMALL]], {Level.LOW: Size.SMALL}),
]


async def test_values_come_back_as_they_were(jobs):
    tasks = [jobs.task(echo_for(kind), name=f"echo{n}") for n, (kind, _) in enumerate(KEPT)]
    async with jobs.running():
        for task, (_, value) in zip(tasks, KEPT, strict=True):
            result = await (await enqueue(task, value)).result(30)
            assert result == value
            assert type(result) is type(value)
            if isinstance(value, dict | Decimal):
                assert repr(result) == repr(value)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (int, "1"),
        (int, True),
        (int, 1.0),
        (str, None),
        (str, "\ud800"),
        (float, float("nan")),
        (float, 2**70 + 1),
        (UUID, str(uuid4())),
        (UUID | str, str(uuid4())),
        (Annotated[int, Field(gt=0)], 0),
        (Annotated[str, AfterValidator(str.lower)], "Mixed"),
        (Annotated[Decimal, BeforeValidator(lambda value: value)], "1.5"),
        (date, pendulum.datetime(2030, 1, 2)),
        (Any, (1, 2)),
        (Any, uuid4()),
        (Any, Size.SMALL),
        (Any, {1: "a"}),
        (Any, {"deep": [float("inf")]}),
        (Any, object()),
        (Any, nested(65)),
        (Any, nested(900)),
        (dict, {"when": date(2030, 1, 1)}),
        (Line, SpecialLine(unitPrice=Decimal(1), note="lost")),
        (Login, Login(password=SecretStr("hunter2"))),
        (Hidden, Hidden(token="lost")),
        (Upload, Upload(content=b"\x89PNG")),
        (Annotated[str, AfterValidator(lambda text: text.missing)], "a"),
        (deque[int], deque([1], maxlen=3)),
        (defaultdict[str, int], defaultdict(lambda: 5)),
        (time, time(9, tzinfo=ZoneInfo("Europe/Paris"))),
        (str, "x" * (4 * 2**20 + 1)),
        (list[str], ["x" * 2**20] * 5),
    ],
    ids=lambda value: type(value).__name__,
)
async def test_what_would_change_is_refused_by_name_before_any_sql(annotation, value):
    task = AioQueue().task(echo_for(annotation))
    with pytest.raises(EnqueueError, match="argument 'value'") as refusal:
        await enqueue(task, value)
    assert "hunter2" not in str(refusal.value)


def test_a_value_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(EnqueueError, match="argument 'value'"):
        AioQueue().task(echo_for(Any)).prepare(loop)


def test_a_zoned_time_keeps_its_instant_and_offset_in_a_repeated_hour():
    codec = Codec("echo", echo_for(datetime))
    moment = datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris"))
    restored = codec.decode(codec.encode([moment], {})[0])["value"]
    assert restored.isoformat() == "2030-10-27T02:30:00+01:00"


async def test_values_straight_from_an_asyncpg_row(jobs, db):
    @jobs.task
    async def take(id: UUID, at: datetime, price: Decimal, raw: bytes, ids: list[UUID]) -> bool:
        return [id, at, price, raw, ids] == list(row) and type(id) is type(ids[0]) is UUID

    row = await db.fetchrow(
        "SELECT gen_random_uuid(), now(), 1.50, '\\xff'::bytea, ARRAY[gen_random_uuid()]"
    )
    async with jobs.running():
        assert await (await enqueue(take, *row)).result(30) is True


@pytest.mark.parametrize(
    ("args", "kwargs", "reason"),
    [
        ((), {}, "missing a required argument: 'a'"),
        ((1, 2, 3), {}, "too many positional"),
        ((1,), {"a": 1}, "multiple values for argument 'a'"),
        ((1,), {"d": 1}, "unexpected keyword argument 'd'"),
    ],
)
def test_arguments_must_fit_the_signature(args, kwargs, reason):
    @AioQueue().task
    def task(a: int, b: int = 1, *, c: int = 2): ...

    with pytest.raises(EnqueueError, match=reason):
        task.prepare(*args, **kwargs)


async def test_arguments_are_stored_by_name_and_extra_keywords_are_typed(jobs):
    @jobs.task
    async def tag(task: str, self: int = 3, **ids: UUID) -> list[str]:
        return [task, str(self), type(ids["order"]).__name__]

    order = uuid4()
    async with jobs.running():
        job = await enqueue(tag, task="a", order=order)
        assert await job.result(30) == ["a", "3", "UUID"]
        assert (await job.info()).arguments == {"task": "a", "order": str(order)}


def test_an_annotation_that_cannot_be_stored_is_a_configuration_error():
    class Session: ...

    with pytest.raises(ConfigError, match="parameter 'value'"):
        AioQueue().task(echo_for(Session)).prepare(Session())
    with pytest.raises(ConfigError, match="Missing"):
        AioQueue().task(echo_for("Missing")).prepare(1)


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | st.uuids(),
    lambda inner: (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(ANYTHING)
def test_an_unannotated_value_is_kept_exactly_or_refused(value):
    codec = Codec("echo", echo_for(Any))
    try:
        stored, _ = codec.encode([value], {})
    except EnqueueError as refusal:
        assert "'value'" in str(refusal)
    else:
        assert repr(codec.decode(stored)["value"]) == repr(value)


class Preferences(BaseModel):
    muted: set[str] = Field(default_factory=set[str])


class Patch(BaseModel):
    name: str | None = None
    email: str | None = None
    notes: list[str] = Field(default_factory=lambda: [])  # noqa: PIE807
    preferences: Preferences = Field(default_factory=Preferences)
    tags: list[str] = Field(default_factory=list)


class Stamped(Patch):
    id: UUID = Field(default_factory=uuid4)


@pytest.mark.parametrize("kind", [Patch, Stamped])
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_models_unset_fields_stay_unset(kind, is_remote):
    jobs, patch = AioQueue(), kind(name=None)
    task = jobs.remote("echo") if is_remote else jobs.task(echo_for(list[kind]))
    [restored] = Codec("echo", echo_for(list[kind])).decode(task.prepare(value=[patch]).job[3])[
        "value"
    ]
    assert restored.model_dump() == patch.model_dump()
    assert restored.model_fields_set - {"id"} == patch.model_fields_set == {"name"}


tenants = ContextVar("tenants", default=("public",))


class Event(BaseModel):
    tenants: list[str] = Field(default_factory=lambda: list(tenants.get()))


class Notice(BaseModel):
    tenants: Annotated[
        tuple[str, ...] | None,
        AfterValidator(lambda given: tenants.get() if given is None else given),
    ] = Field(None, validate_default=True)


class Mark(BaseModel, frozen=True):
    tenants: tuple[str, ...] = Field(default_factory=tenants.get)


class Route(BaseModel):
    tenants: list[str] = Field(
        default_factory=lambda: [each for _ in "a" for each in tenants.get()]
    )


class Envelope(BaseModel):
    event: Event = Field(default_factory=Event)


@pytest.mark.parametrize("now", [("acme",), ()])
@pytest.mark.parametrize(
    ("annotation", "make"),
    [
        (Event, Event),
        (Route, Route),
        (set[Mark], lambda: {Mark()}),
        (Notice, Notice),
        (Envelope, Envelope),
        (dict[str, Event | int], lambda: {"a": Event()}),
    ],
)
def test_a_factory_s_value_is_stored_even_if_the_factory_would_repeat_it(annotation, make, now):
    async def echo(value: annotation) -> annotation: ...

    codec = Codec("echo", echo)

    def write():
        tenants.set(now)
        value = make()
        remote = AioQueue().remote("echo").prepare(value=value).job[3]
        return value, codec.encode([value], {})[0], remote, codec.encode_result(value)

    value, local, remote, result = Context().run(write)
    assert value != make()
    assert codec.decode(local) == codec.decode(remote) == {"value": value}
    assert codec.decode_result(result) == value


def test_a_field_given_as_a_default_is_refused():
    async def count(n: int = Field(5, gt=0)): ...

    with pytest.raises(ConfigError, match=r"'n'.*Annotated"):
        AioQueue().task(count)
    assert AioQueue().task(validate_call(count)).prepare()


class Cat(BaseModel):
    kind: Literal["cat", "kitten"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog", "puppy"] = "dog"
    id: UUID = Field(default_factory=uuid4)
    age: int | None = None


@pytest.mark.parametrize(
    ("annotation", "stored"),
    [
        (Dog, {"id"}),
        (Annotated[Cat | Dog, Field(discriminator="kind")], {"id", "kind"}),
        (None, {"id", "kind"}),
    ],
)
def test_a_literal_s_default_is_stored_only_where_it_may_be_a_tag(annotation, stored):
    jobs = AioQueue()
    task = jobs.task(echo_for(annotation)) if annotation else jobs.remote("echo")
    assert json.loads(task.prepare(value=Dog()).job[3])["value"].keys() == stored


class Meeting(BaseModel):
    at: datetime


PARIS = pendulum.datetime(2030, 1, 2, 3, tz="Europe/Paris")


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (datetime, PARIS),
        (date, PARIS.date()),
        (time, PARIS.time()),
        (timedelta, pendulum.duration(days=3, microseconds=1)),
        (bytes, type("Blob", (bytes,), {})(b"\xff")),
    ],
)
def test_a_subclass_arrives_as_the_annotated_type(annotation, value):
    codec = Codec("echo", echo_for(list[annotation]))
    [restored] = codec.decode(codec.encode([[value]], {})[0])["value"]
    assert (type(restored), restored) == (annotation, value)


def test_a_subclass_in_a_model_does_too():
    restored = Codec("echo", echo_for(Meeting)).encode([Meeting(at=PARIS)], {})[1]["value"].at
    assert (type(restored), restored.isoformat()) == (datetime, "2030-01-02T03:00:00+01:00")


@pytest.mark.parametrize(
    ("annotation", "value", "advice"),
    [
        (Any, PARIS, "Annotate it as datetime"),
        (pendulum.DateTime, PARIS, "Annotate it as datetime"),
        (dict[Colour, int], {Colour.RED: 1}, "StrEnum or an IntEnum"),
        (Literal[Colour.RED], Colour.RED, "StrEnum or an IntEnum"),
    ],
)
def test_a_refusal_names_a_remedy(annotation, value, advice):
    with pytest.raises((EnqueueError, ConfigError), match=advice):
        AioQueue().task(echo_for(annotation)).prepare(value)


class Mailer:
    def __repr__(self):
        return f"<Mailer at {id(self)}>"


async def test_an_optional_parameter_that_cannot_be_stored_is_refused_only_when_passed(jobs):
    @jobs.task
    async def send(to: str, mailer: Mailer | None = None, **headers: int) -> bool:
        return mailer is None

    async with jobs.running():
        assert await (await enqueue(send, "ann")).result(30) is True
    with pytest.raises(EnqueueError, match=r"argument 'mailer' .* cannot be stored"):
        send.prepare("ann", Mailer())
    with pytest.raises(ArgumentError, match=r"mailer: .* cannot be stored"):
        Codec("send", send.__wrapped__).decode('{"to": "ann", "mailer": 1}')


def test_its_default_is_no_part_of_a_unique_key():
    def declare(default):
        def send(to: str, mailer: Mailer = default): ...

        return AioQueue().task(send, unique=True)

    first, second = declare(Mailer()), declare(Mailer())
    assert first.prepare("ann").job == second.prepare("ann").job


def test_a_tagged_union_whose_members_have_early_validators():
    class Bird(BaseModel):
        kind: Literal["bird"]
        name: Annotated[str, BeforeValidator(str.strip)]

    codec = Codec("echo", echo_for(Annotated[Cat | Bird, Field(discriminator="kind")]))
    bird = Bird(kind="bird", name="Polly")
    assert codec.decode(codec.encode([bird], {})[0]) == {"value": bird}
