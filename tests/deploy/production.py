"""What `deploy/` holds, set up on loopback."""

import re
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

import yaml

from tests.services import eventually, free_port, is_listening, program

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
_MAIN = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
    include site.conf;
}
"""


def compose_environment(url):
    """The variables of `web`, with `.env` filled in as it says, but without its database and broker."""
    filled = {"AGENTRQ_URL": url, "AGENTRQ_SECRET_KEY": secrets.token_hex(32)}
    written = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["web"]["environment"]
    return {
        name: re.sub(r"\$\{(\w+):(?:-(.*?)|\?.*?)\}", lambda use: use[2] or filled[use[1]], value)
        for name, value in written.items()
        if name not in ("DATABASE_URL", "REDIS_URL")
    }


@contextmanager
def nginx(folder, tls_port, upstream_port):
    """Runs deploy/nginx.conf with only its addresses and its log folder changed. Yields the plain port."""
    command = [program("nginx", also_in=["/usr/sbin"]), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    site, plain_port = (DEPLOY / "nginx.conf").read_text(), free_port()
    for written, here in {
        "web:8000": f"127.0.0.1:{upstream_port}",
        "listen 80": f"listen 127.0.0.1:{plain_port}",
        "listen 443": f"listen 127.0.0.1:{tls_port}",
        "/var/log/nginx": str(folder),
    }.items():
        assert written in site
        site = site.replace(written, here)
    (folder / "tls").mkdir(parents=True)
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(_MAIN)
    _make_certificate(folder / "tls")
    with subprocess.Popen(command) as process:
        try:
            eventually(lambda: process.poll() is not None or is_listening(tls_port))
            assert process.poll() is None
            yield plain_port
        finally:
            process.terminate()


def _make_certificate(folder):
    options = "-x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=agentrq"
    options += " -addext subjectAltName=IP:127.0.0.1 -keyout privkey.pem -out fullchain.pem"
    subprocess.run([program("openssl"), "req", *options.split()], cwd=folder, check=True, capture_output=True)
