"""nginx on a loopback port, with HTTPS."""

import os
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.server import free_port, is_listening
from tests.support.waiting import until

PROGRAM = shutil.which("nginx", path=f"{os.environ.get('PATH', '')}:/usr/sbin")

_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate site.crt;
        ssl_certificate_key site.key;
        {locations}
    }}
}}
"""


@asynccontextmanager
async def running_nginx(locations):
    """Yields its URL. Its certificate is self-signed."""
    if not PROGRAM:
        pytest.skip("nginx is not installed")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="aioqueue-nginx-") as directory:
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1"
        files = ["-keyout", "site.key", "-out", "site.crt"]
        subprocess.run([*request.split(), *files], cwd=directory, check=True, capture_output=True)
        configuration = Path(directory, "nginx.conf")
        configuration.write_text(_CONFIGURATION.format(port=port, locations=locations))
        process = subprocess.Popen([PROGRAM, "-e", "stderr", "-p", directory, "-c", configuration])
        try:
            await until(lambda: is_listening(port))
            yield f"https://127.0.0.1:{port}"
        finally:
            process.kill()
            process.wait()
