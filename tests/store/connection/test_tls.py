import shutil
import ssl
import subprocess

import pytest

from aioqueue import AioQueue, ConfigError
from aioqueue._store.connection.cluster import hand_over
from aioqueue._store.connection.dsn import parse
from tests.store.connection.test_dsn import value_at
from tests.support.server import running_server


@pytest.fixture(scope="module")
def tls_server():
    """server.crt is self-signed for 127.0.0.1 and db.invalid. other.crt is a stranger's."""
    with running_server(fsync="off") as server:
        data = server.cluster.data
        for name in ("server", "other"):
            request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext"
            files = ["-keyout", data / f"{name}.key", "-out", data / f"{name}.crt"]
            command = [*request.split(), "subjectAltName=IP:127.0.0.1,DNS:db.invalid", *files]
            subprocess.run(command, check=True, capture_output=True)
        hand_over(data / "server.key")
        server.stop()
        server.settings["ssl"] = "on"
        server.start()
        yield server


@pytest.mark.parametrize(
    "parameters",
    ["sslrootcert=system", "sslmode=require&channel_binding=require", "channel_binding=require"],
)
async def test_the_url_verifies_the_server_as_the_app_does(tls_server, monkeypatch, parameters):
    def url(host, roots):
        monkeypatch.setenv("SSL_CERT_FILE", str(tls_server.cluster.data / roots))
        return parse(f"postgresql://postgres@{host}:{tls_server.port}/postgres?{parameters}").url()

    query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    assert await value_at(url("127.0.0.1", "server.crt"), query)
    for impostor in (url("127.0.0.1", "other.crt"), url("localhost", "server.crt")):
        with pytest.raises(ssl.SSLCertVerificationError):
            await value_at(impostor, query)


@pytest.fixture
def connects(tls_server, monkeypatch, tmp_path):
    """Migrates through a DSN, with `roots` as the system's and as the user's."""

    async def connects(text, roots="server.crt"):
        roots = tls_server.cluster.data / roots
        (tmp_path / ".postgresql").mkdir(exist_ok=True)
        shutil.copy(roots, tmp_path / ".postgresql/root.crt")
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("SSL_CERT_FILE", str(roots))
        await AioQueue(text.format(port=tls_server.port, roots=roots)).migrate()

    return connects


@pytest.mark.parametrize(
    "text",
    [
        "jdbc:postgresql://HOST:{port}/postgres?user=postgres&ssl=true",
        "jdbc:postgresql://HOST:{port}/postgres?user=postgres&ssl",
        "jdbc:postgresql://HOST:{port}/postgres?user=postgres&channelBinding=require",
        "postgresql://postgres@HOST:{port}?ssl=true&sslmode=verify-full",
        "postgresql://postgres@HOST:{port}?sslrootcert=system",
        "postgresql://postgres@HOST:{port}?sslrootcert=system&ssl_min_protocol_version=TLSv1.3",
        "postgresql://postgres@HOST:{port}?sslmode=require&channel_binding=require",
        "postgresql://postgres@HOST:{port}?sslrootcert={roots}&channel_binding=require",
    ],
)
async def test_the_certificate_and_the_name_are_verified(connects, text):
    await connects(text.replace("HOST", "127.0.0.1"))
    with pytest.raises(ConfigError, match="mismatch"):
        await connects(text.replace("HOST", "localhost"))
    with pytest.raises(ConfigError, match="certificate verify failed"):
        await connects(text.replace("HOST", "127.0.0.1"), roots="other.crt")


async def test_sslmode_overrides_the_flag_of_a_jdbc_url(connects):
    url = "jdbc:postgresql://localhost:{port}/postgres?user=postgres&ssl=true&sslmode=verify-ca"
    await connects(url)
    with pytest.raises(ConfigError, match="certificate verify failed"):
        await connects(url, roots="other.crt")


@pytest.mark.parametrize("negotiation", ["postgres", "direct"])
@pytest.mark.parametrize("roots", ["system", "{roots}"])
async def test_with_hostaddr_the_name_is_verified(connects, tls_server, negotiation, roots):
    version = await value_at(tls_server.dsn(), "SHOW server_version_num")
    if negotiation == "direct" and int(version) < 170000:
        pytest.skip("direct TLS needs PostgreSQL 17")
    rest = "hostaddr=127.0.0.1 port={port} user=postgres sslmode=verify-full"
    rest += f" sslnegotiation={negotiation} sslrootcert={roots}"
    await connects(f"host=db.invalid {rest}")
    with pytest.raises(ConfigError, match="mismatch"):
        await connects(f"host=other.invalid {rest}")
