"""What `fair=` accepts, and what it says of the rest."""

from decimal import Decimal

import pytest

from aioqueue import ConfigError, EnqueueError, Fair, enqueue, enqueue_many


async def async_function(tenant):
    return 1


@pytest.mark.parametrize(
    ("fair", "complaint"),
    [
        ("tenant", "Did you mean '{tenant}'"),
        ("{tenent}", "'tenent', which is not one of its parameters.*tenant"),
        ("{tenant", "malformed"),
        ("", "fair key must be"),
        (" ", "fair key must be"),
        (True, "fair key must be"),
        (False, "fair key must be"),
        (3, "fair key must be"),
        (["{tenant}"], "fair key must be"),
        (Fair, "fair key must be"),
        (lambda customer: customer, "'customer', which is not one of its parameters"),
        (async_function, "plain function"),
        (Fair("{tenant}", weight=lambda plan: 1), "weight uses 'plan'"),
        (Fair("{tenant}", weight=async_function), "weight must be a plain function"),
    ],
)
def test_a_bad_key_is_refused_when_it_is_declared(declare, fair, complaint):
    with pytest.raises(ConfigError, match=complaint):
        declare(fair=fair)


BAD_WEIGHTS = [0, -1, 1e9, 10**400, float("nan"), Decimal("sNaN"), "3", "{weight}", None, True]


@pytest.mark.parametrize("weight", BAD_WEIGHTS, ids=lambda weight: repr(weight)[:20])
async def test_a_bad_weight_is_refused(jobs, declare, weight):
    with pytest.raises(ConfigError, match="weight must be a number"):
        Fair("{tenant}", weight=weight)

    work = declare(fair=Fair("{tenant}", weight=lambda: weight))
    async with jobs:
        with pytest.raises(EnqueueError, match="weight must be a number"):
            await enqueue(work, "a")
        assert await jobs.admin.count() == 0


async def test_any_text_is_a_key_and_any_kind_of_number_a_weight(jobs, declare, turnstile):
    work = declare(fair=Fair("{tenant}", weight=lambda: Decimal("2.5")))
    tenants = ["", " ", "NULL", "a,b", '{"}', "'; --", "\\", "\x00", "\x1f" * 8, "é" * 5000, "🙂"]
    async with jobs.running():
        await enqueue_many(work.prepare(tenant) for tenant in tenants)
        turnstile.let_end(len(tenants))
        await turnstile.fills(len(tenants))
    assert sorted(turnstile.starts) == sorted(tenants)
