import traceback

import asyncpg
import pytest

from aioqueue import AioQueue, ConfigError, DatabaseUnavailableError
from aioqueue._store.connection.dsn import parse
from aioqueue.testing import sandbox
from tests.support.server import free_port


async def value_at(url, query):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(query)
    finally:
        await connection.close()


@pytest.mark.parametrize(
    "spelling",
    [
        "postgres://postgres@127.0.0.1:{port}/{name}",
        "postgresql+asyncpg://postgres@127.0.0.1:{port}/{name}",
        "postgresql+psycopg://postgres@127.0.0.1:{port}/{name}",
        "  PostgreSQL://postgres@127.0.0.1:{port}/{name}\n",
        '"postgresql://postgres@127.0.0.1:{port}/{name}"',
        "jdbc:postgresql://127.0.0.1:{port}/{name}?user=postgres",
        "host=127.0.0.1 port={port} user=postgres dbname={name}",
        "Host = 127.0.0.1  port={port} user='postgres' password='a b\\'c' dbname={name}",
        "postgresql://postgres:p@s/s#w?rd@127.0.0.1:{port}/{name}",
        "postgresql://postgres@/{name}?host=127.0.0.1&port={port}",
        "postgresql://postgres@127.0.0.1:{port}/{name}?ssl=false&channel_binding=prefer",
        "postgresql://postgres@127.0.0.1:{port}/{name}?sslmode=Disable&connect_timeout=5",
        "postgresql://postgres@127.0.0.1:{port}/{name}?pgbouncer=true&connection_limit=1&schema=public",
        "postgresql://postgres@127.0.0.1:{closed},127.0.0.1:{port}/{name}?target_session_attrs=read-write",
        "postgresql://postgres@127.0.0.1:{port}/{name}?sslsni=1&sslcompression=0&gssencmode=disable",
        "postgresql://postgres@127.0.0.1:{port}/{name}?currentSchema=a&prepareThreshold=0",
        "jdbc:postgresql://127.0.0.1:{port}/{name}?user=postgres&ApplicationName=a&ssl=false"
        "&reWriteBatchedInserts=true&targetServerType=primary&connectTimeout=5&tcpKeepAlive=true",
        "host=db.invalid hostaddr=127.0.0.1 port={port} user=postgres dbname={name}",
    ],
)
async def test_spellings_that_people_paste(server, dsn, spelling):
    text = spelling.format(port=server.port, name=dsn.rpartition("/")[2], closed=free_port())
    async with AioQueue(text) as jobs:
        assert await jobs.admin.stats() == []
        assert await value_at(jobs.dsn, "SELECT current_database()") == dsn.rpartition("/")[2]


@pytest.mark.parametrize(
    "spelling",
    [
        "postgresql://postgres:w?rd@127.0.0.1:{port}/postgres",
        "jdbc:postgresql://127.0.0.1:{port}?user=postgres&dbname=postgres",
        "'host=127.0.0.1 port={port} user=postgres'",
        "host=db.invalid hostaddr=127.0.0.1 port={port} user=postgres",
    ],
)
async def test_a_sandbox_gets_its_own_database_on_any_spelling(server, spelling):
    async with sandbox(AioQueue(), spelling.format(port=server.port)) as queue:
        name = await value_at(queue.dsn, "SELECT current_database()")
        assert name.startswith("aioqueue_test_")


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("postgres://me:p@s/s?@[::1]:5/a b", "postgresql://me:p%40s%2Fs%3F@[::1]:5/a%20b"),
        ("host=/run/pg port=5 dbname=db", "postgresql:///db?host=%2Frun%2Fpg&port=5"),
        ("port=5 options='-c a=b'", "postgresql://?port=5&options=-c%20a%3Db"),
        ("host=a,/b port=5", "postgresql://a:5,%2Fb:5?target_session_attrs=primary"),
        ("postgres:///?host=a:5&host=b:6", "postgresql://a:5,b:6?target_session_attrs=primary"),
        (
            "postgres:///?host=a&port=5&host=b&port=6",
            "postgresql://a:5,b:6?target_session_attrs=primary",
        ),
        ("postgres:///?unix_sock=/p:r/.s.PGSQL.5", "postgresql://?host=%2Fp%3Ar&port=5"),
        ("sslmode=require", "postgresql://?sslmode=require"),
        ("host=a ssl=true sslcert=c", "postgresql://a?sslcert=c&sslmode=require"),
    ],
)
def test_the_url_for_other_clients(text, url):
    assert parse(text).url() == url
    assert parse(url).hosts == parse(text).hosts


@pytest.mark.parametrize("password", ["p@s/s#w?rd", "12/34", "a:b", "100%25"])
def test_a_password_may_hold_anything(password):
    parsed = parse(f"postgresql://me:{password}@[::1]:5/db?application_name=a@b")
    assert parsed.options["password"] == password.replace("%25", "%")
    assert (parsed.hosts, parsed.options["database"]) == ([("::1", 5, None)], "db")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mysql://me:hunter2@127.0.0.1/db", "must be postgresql://"),
        ("me:hunter2@127.0.0.1/db", "must be postgresql://"),
        ("postgresql://me:hunter2/db", "host and port"),
        ("postgresql://me:hunter2@127.0.0.1:99999/db", "port"),
        ("host=127.0.0.1 password='hunter2", "must be postgresql://"),
        ("embedded:", "needs a directory"),
        ("{server}/postgres?sslmode=hunter2", "sslmode"),
        ("{server}/postgres?ssl=true&sslmode=disable", "contradict"),
        ("{server}/postgres?ssl=true", "requires TLS"),
        ("{server}/postgres?sslrootcert=system", "requires TLS"),
        ("{server}/postgres?channel_binding=require", "requires TLS"),
        ("{server}/postgres?require_auth=scram-sha-256", "cannot enforce"),
        ("{server}/postgres?oauth_client_secret=hunter2", "cannot enforce"),
        ("{server}/postgres?sslcrldir=revoked", "cannot enforce"),
        ("jdbc:{server}/postgres?sslfactory=my.Factory", "cannot enforce"),
        ("jdbc:{server}/postgres?targetServerType=secondary", "asks for a standby"),
        ("{server}/postgres?requiressl=1", "requires TLS"),
        ("{server}/postgres?sslmode=verify-full&sslrootcert=absent.crt", "absent.crt"),
        ("{server}/postgres?sslmode=require&sslcert=absent.crt", "absent.crt"),
        ("{server}/postgres?sslmode=verify-ca&sslrootcert=README.md", "README.md"),
        ("{server}/postgres?hostaddr=127.0.0.1,127.0.0.1", "one hostaddr for each"),
        ("{server}/postgres?service=absent", "service 'absent'"),
        ("{server}/postgres?nonsense=1", "nonsense"),
        ("{server}/absent", 'database "absent" does not exist'),
    ],
)
async def test_a_bad_dsn_names_its_cause_and_not_its_password(server, text, cause):
    jobs = AioQueue(text.format(server=f"postgresql://postgres:hunter2@127.0.0.1:{server.port}"))
    with pytest.raises(ConfigError, match=cause) as error:
        await jobs.migrate()
    assert "hunter2" not in "".join(traceback.format_exception(error.value)) + repr(jobs.settings)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("PGCHANNELBINDING", "require", "requires TLS"),
        ("PGSSLROOTCERT", "system", "requires TLS"),
        ("PGREQUIRESSL", "1", "requires TLS"),
        ("PGREQUIREAUTH", "scram-sha-256", "PGREQUIREAUTH"),
        ("PGGSSENCMODE", "require", "PGGSSENCMODE"),
        ("PGSSLCERTMODE", "require", "PGSSLCERTMODE"),
        ("PGSERVICE", "strict", "requires TLS"),
    ],
)
async def test_safeguards_in_the_environment_hold(
    dsn, monkeypatch, tmp_path, variable, value, cause
):
    (tmp_path / "services").write_text("[strict]\nchannel_binding=require\n")
    with monkeypatch.context() as environment:
        environment.setenv("PGSERVICEFILE", str(tmp_path / "services"))
        environment.setenv(variable, value)
        with pytest.raises(ConfigError, match=cause):
            await AioQueue(dsn).migrate()


def test_the_dsn_comes_before_its_service_and_that_before_the_environment(tmp_path):
    (tmp_path / "services").write_text("[shop]\nhost=b\nport=2\npassword=100%\n")
    environment = {"PGHOST": "c", "PGPORT": "3", "PGAPPNAME": "app"}
    parsed = parse("service=shop host=a", environment | {"PGSERVICEFILE": tmp_path / "services"})
    assert parsed.url() == "postgresql://:100%25@a:2?application_name=app"


async def test_no_dsn_names_both_choices(monkeypatch):
    monkeypatch.delenv("AIOQUEUE_DSN", raising=False)
    with pytest.raises(ConfigError, match=r"postgresql://.*embedded:"):
        await AioQueue().migrate()


async def test_the_environment_is_read_when_connecting(monkeypatch, dsn):
    jobs = AioQueue()
    monkeypatch.setenv("AIOQUEUE_DSN", dsn)
    async with jobs:
        assert jobs.dsn == dsn


async def test_an_unreachable_server_is_named():
    port = free_port()
    with pytest.raises(DatabaseUnavailableError, match=f"127.0.0.1:{port}"):
        await AioQueue(f"postgresql://127.0.0.1:{port}/db", database_timeout=0.3).__aenter__()


@pytest.mark.parametrize(
    "text",
    [
        "DATABASE_URL=postgresql://me:hunter2@db/shop",
        "Server=db;Database=shop;User Id=me;Password=hunter2",
        "DATABASE_URL=host=db dbname=shop",
        "PGHOST=db PGPASSWORD=hunter2",
    ],
)
def test_what_only_looks_like_keywords_does_not_mean_the_default_host(text):
    with pytest.raises(ConfigError, match="The DSN must be") as refusal:
        parse(text)
    assert "hunter2" not in str(refusal.value)
