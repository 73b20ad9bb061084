"""Only loopback is used: 127.0.0.1 stands in for a public address, and 127.0.0.2 stays private."""

import gzip
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from foundation import addresses, web
from foundation.web import BYTES
from tests.tasks.tools.attached import choose, results
from tests.tasks.tools.calls import use
from tests.team import work

PAGE = """<html><head><meta charset="windows-1252"><title>Café</title><style>p {}</style></head><body>
<nav>Menu</nav><h2>Prices</h2><p>See <a href="/more">the   rest</a>.<script>hidden()</script>
<ul><li>One<li>Two</ul><table><tr><th>A<th>B<tr><td>1<td>2</table><pre>if x:
    y</pre>"""


@contextmanager
def site(host, pages, tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.visits.append((self.headers["Host"], self.path))
            status, headers, body = pages.get(self.path, (404, {}, b""))
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer((host, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.visits, server.url = [], f"http://{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def one_public_address(monkeypatch):
    monkeypatch.setattr(addresses, "_is_public", lambda address: str(address) == "127.0.0.1")


@pytest.fixture
def fetch(admin, workspace, model):
    def fetch(*urls):
        choose(admin, workspace, "allow", "fetch_url")
        model.script(*(use("fetch_url", url=url) for url in urls))
        assert admin.finished_task(workspace).state == "in_review"
        return results(model)

    return fetch


def test_it_asks_first_and_then_gives_the_page_as_text(admin, workspace, model, one_public_address):
    packed = {"Content-Type": "text/html", "Content-Encoding": "gzip"}
    pages = {
        "/": (302, {"Location": "/prices"}, b""),
        "/prices": (200, packed, gzip.compress(PAGE.encode("cp1252"))),
    }
    with site("127.0.0.1", pages) as public:
        model.script(use("fetch_url", url=public.url))
        task = admin.finished_task(workspace)
        assert (task.state, public.visits) == ("waiting", [])
        admin.submit(f"/permissions/{task.permissions.get().id}/", allow="")
        work()

    assert results(model) == [
        f"Fetched {public.url}/prices\n\nCafé\n\n## Prices\n\n"
        f"See the rest ({public.url}/more).\n\n- One\n- Two\n\n"
        " | A | B\n | 1 | 2\n\nif x:\n    y"
    ]


def test_a_private_address_is_refused_however_it_is_spelled(fetch):
    with site("127.0.0.1", {}) as private:
        hosts = ["127.0.0.1", "localhost", "2130706433", "127.1", "[::ffff:127.0.0.1]"]
        said = fetch(*(f"http://{host}:{private.server_port}/" for host in hosts))

    assert ["private address" in result for result in said] == [True] * len(hosts)
    assert private.visits == []


def test_a_redirect_is_checked_again(fetch, one_public_address, tmp_path):
    with site("127.0.0.2", {}) as private:
        targets = {"/inside": private.url, "/file": tmp_path.as_uri(), "/loop": "/loop"}
        with site(
            "127.0.0.1", {path: (307, {"Location": to}, b"") for path, to in targets.items()}
        ) as public:
            inside, file, loop = fetch(*(public.url + path for path in targets))

    assert ("private address" in inside, "not valid" in file, "more than 5 times" in loop) == (True,) * 3
    assert private.visits == []


def test_the_connection_goes_to_the_address_that_was_checked(fetch, monkeypatch):
    monkeypatch.setattr(web, "public_address", lambda host: "127.0.0.2")
    with site("127.0.0.2", {"/": (200, {}, b"Checked.")}) as checked:
        (said,) = fetch(f"http://localhost:{checked.server_port}/")

    assert (said[-8:], checked.visits) == ("Checked.", [(f"localhost:{checked.server_port}", "/")])


def test_what_cannot_be_read_fails_with_its_cause(fetch, one_public_address):
    pages = {
        "/bomb": (200, {"Content-Encoding": "gzip"}, gzip.compress(b"a" * (BYTES + 1), 1)),
        "/picture": (200, {"Content-Type": "image/png"}, b"\x89PNG\r\n\x1a\n"),
    }
    with site("127.0.0.1", pages) as public:
        bomb, picture, missing = fetch(*(public.url + path for path in [*pages, "/missing"]))

    assert ("larger than 10 MB" in bomb, "image/png" in picture, "answered 404" in missing) == (True,) * 3


def certified(name, path):
    """The contexts of a server with a certificate for `name`, and of a client that trusts it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    day = timedelta(days=1)
    draft = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    pem = serialization.Encoding.PEM
    certificate = draft.sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate + private)
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    server.load_cert_chain(path)
    client.load_verify_locations(cadata=certificate.decode())
    return server, client


def test_a_certificate_must_be_trusted_and_be_for_the_name(fetch, monkeypatch, tmp_path):
    server, client = certified("docs.test", tmp_path / "docs.pem")
    monkeypatch.setattr(web, "public_address", lambda host: "127.0.0.1")
    with site("127.0.0.1", {"/": (200, {}, b"Secure.")}, server) as public:
        named, other = (f"https://{name}.test:{public.server_port}/" for name in ("docs", "other"))
        (untrusted,) = fetch(named)
        monkeypatch.setattr(web, "certificates", lambda: client)
        right, wrong = fetch(named, other)

    assert ("CERTIFICATE_VERIFY_FAILED" in untrusted, "Hostname mismatch" in wrong) == (True, True)
    assert (right[-7:], public.visits) == ("Secure.", [(f"docs.test:{public.server_port}", "/")])
