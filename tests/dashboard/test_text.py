import json

import pytest

from aioqueue._core.survey_records import Count
from aioqueue.dashboard import formats, masking


@pytest.mark.parametrize(
    "name",
    [
        "password",
        "db_pass",
        "apiKey",
        "X-Api-Key",
        "APIKEY",
        "Authorization",
        "tokens",
        "cardNumber",
    ],
)
def test_a_secret_name_is_masked_at_any_depth(name):
    for value in (
        {name: "hunter2"},
        {"a": [{"b": {name: ["hunter2"]}}]},
        {"a": [[name, "hunter2"]]},
    ):
        assert "hunter2" not in masking.as_json(value) + masking.as_line(value)


@pytest.mark.parametrize("name", ["author", "shipping", "key", "passenger", "order_id"])
def test_an_ordinary_name_is_not(name):
    assert json.loads(masking.as_json({name: [1, "a"]})) == {name: [1, "a"]}


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://db/shop?user=a&password=hunter2&x=1",
        "postgres://me@server:hunter2@db/shop",
        "https://api.example/?access_token=hunter2",
        "host=db password='a hunter2'",
        "Server=db;Pwd=hunter2",
    ],
)
def test_the_secret_of_a_connection_string_is_masked(text):
    assert "hunter2" not in masking.as_json({"source": text, text: 1})


def test_a_password_in_a_url_is_masked():
    line = masking.as_line({"source": "postgresql://app:hunter@2@db.example/shop"})
    assert line == f'source="postgresql://app:{masking.MASK}@db.example/shop"'


def test_deep_nesting_is_cut():
    assert '"…"' in masking.as_json(json.loads("[" * 500 + "]" * 500))


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-1, "0 ms"), (0.025, "25 ms"), (2.54, "2.5 s"), (75, "1 min 15 s"), (3605, "1 h")],
)
def test_durations(seconds, text):
    assert formats.duration(seconds) == text


@pytest.mark.parametrize(
    ("count", "text"),
    [
        (0, "0"),
        (1200, "1,200"),
        (0.5, "0.5"),
        (Count(1234), "1,234"),
        (Count(1234, False), "≈1,200"),
    ],
)
def test_amounts(count, text):
    assert formats.amount(count) == text
