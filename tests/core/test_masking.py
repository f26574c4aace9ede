import json

import pytest

from aioqueue import ConfigError, add_secret_names
from aioqueue._core.masking import names
from aioqueue._core.masking.jobs import Mask
from aioqueue._core.masking.patterns import MASK, masked


def shown(value):
    return Mask(value).value(value)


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
        "stripe_key",
        "PGPASSWORD",
        "password2",
        "password_hash",
        "AWSSecretKey",
        "X-Auth",
        "client_secret",
        "jwt",
    ],
)
def test_a_secret_name_is_masked_at_any_depth_and_in_text(name):
    for value in (
        {name: "hunter2"},
        {"a": [{"b": {name: ["hunter2"]}}]},
        {"a": [[name, "hunter2"]]},
        {"env": [{"name": name, "value": "hunter2"}]},
    ):
        assert "hunter2" not in json.dumps(shown(value))
    inner = {name: 'a "b" hunter2', "colour": "teal"}
    for text in (
        json.dumps(inner),
        json.dumps(json.dumps(inner)),
        repr(inner),
        repr(list(inner.items())),
        f"https://host/?{name}=hunter2&colour=teal",
        f"Config({name}='hunter2', colour='teal')",
    ):
        assert "hunter2" not in masked(text) and "teal" in masked(text), text


@pytest.mark.parametrize(
    "name",
    [
        "author",
        "shipping",
        "key",
        "passenger",
        "order_id",
        "max_tokens",
        "secretary",
        "tokenizer",
        "prompt_tokens",
        "token_type",
        "idempotency_key",
        "s3_key",
        "monkey",
    ],
)
def test_an_ordinary_name_is_not(name):
    assert shown({name: [1, "a"]}) == {name: [1, "a"]}
    assert masked(f"{name}=1") == f"{name}=1"


def test_counts_and_flags_are_not_secrets():
    value = {"tokens": 512, "reset_password": True, "token": None}
    assert shown(value) == value


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://db/shop?user=a&password={}&x=1",
        "postgres://me@server:{}@db/shop",
        "postgres://me:{0}@/#{0}@db/shop",
        "redis://:{}@cache:6379",
        "https://{}@host/",
        "https://{}:x-oauth-basic@host/a@b",
        "https://me:{0}/{0}@host/",
        "https://host/?next=https://me:{}@other/",
        "https://api.example/?auth={0}&jwt={0}&key={0}",
        "host=db password='a {}'",
        "Server=db;Pwd={}",
        "Authorization: Bearer {}",
        'Authorization: Digest user="a", response="{}"',
        "Cookie: a=1; sid={}",
        "sent Bearer {} and got 401",
        "headers=[(b'x-api-key', b'{}')]",
        "No such key sk_live_0000{}",
        "eyJhbGciOiJIUzI1NiJ9.e30.{}",
        "-----BEGIN RSA PRIVATE KEY-----\nabc\n{}\n-----END RSA PRIVATE KEY-----",
        '{{"password": "cut short {}',
    ],
)
def test_a_secret_in_text_is_masked(template):
    text = template.format("hunter2")
    assert "hunter2" not in masked(text)
    assert "hunter2" not in json.dumps(shown({"source": text, text: 1}))


@pytest.mark.parametrize(
    "text",
    [
        "jwt.InvalidTokenError: expired",
        "bad signature: too short",
        "the bearer token has expired",
        "postgresql://app@db:5432/shop",
        "https://host:8443/users/@me?mail=a@b.example",
        "https://host/@me",
        'File "/app/auth.py", line 3, in token\n    if token == other:\n',
        "missing: 'id', 'password', 'email'",
    ],
)
def test_ordinary_text_is_not(text):
    assert masked(text) == text


def test_only_the_secret_goes():
    assert masked("postgresql://app:hunter@2@db/shop") == f"postgresql://app:{MASK}@db/shop"


def test_a_secret_of_the_arguments_is_masked_wherever_it_is_repeated():
    arguments = {"rows": [0] * 50_000, "pin": 4711, "password": "a\\b c", "url": "x://u:p%40ss@h"}
    text = "4711 47110 'a\\\\b c' a%5Cb%20c p@ss"
    assert Mask(arguments).text(text) == f"{MASK} 47110 '{MASK}' {MASK} {MASK}"


def test_a_cut_does_not_uncover_a_secret():
    assert "hun" not in Mask({}).value("postgres://me:hunter2@db", longest=18)


def test_deep_nesting_is_cut():
    assert '"…"' in json.dumps(shown(json.loads("[" * 500 + "]" * 500)), ensure_ascii=False)


@pytest.mark.parametrize(
    "unit",
    ["a", "a://", "a://@", "token=", "token='", "token=[", "\\", "eyJ-", "Bearer ", " ", "a-"],
)
def test_repetitive_text_does_not_hang(unit):
    """In quadratic time, this would outlast the test's timeout."""
    assert masked(f"@ token={unit * 200_000}\nend").startswith("@ token=")


def test_an_app_adds_names(monkeypatch):
    monkeypatch.setattr(names, "_added", set())
    assert shown({"customerTaxId": 7}) == {"customerTaxId": 7}
    add_secret_names("Tax ID")
    assert shown({"customerTaxId": 7, "syntax_id": 7}) == {"customerTaxId": MASK, "syntax_id": 7}
    assert masked("x-tax-id: 7") == f"x-tax-id: {MASK}"
    names.is_secret.cache_clear()
    for bad in ("", "--", ["a"]):
        with pytest.raises(ConfigError, match="secret's name"):
            add_secret_names(bad)
