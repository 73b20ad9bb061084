"""The settings of deploy/compose.yaml, and the real command behind a real nginx with deploy/nginx.conf."""

import json
import os
import re
import shutil
import ssl
import sys
import tomllib
from contextlib import closing
from types import SimpleNamespace

import httpx2
import pytest

from tests.agentrq.mcp.agents import Wire
from tests.deploy.production import ROOT, compose_environment, nginx
from tests.product import PASSWORD, Installation, Visitor
from tests.services import eventually, free_port

pytestmark = pytest.mark.standalone


def test_the_deployment_checks_are_clean_and_a_start_imports_no_opentelemetry(tmp_path):
    command = sys.executable, "-X", "importtime", str(ROOT / "manage.py")
    production = Installation(tmp_path, command, **compose_environment("https://agentrq.example.com"))

    checked = production.run("check", "--deploy", "--fail-level", "WARNING")

    assert checked.stdout == "System check identified no issues (0 silenced).\n"
    assert "foundation.observability.spans" in checked.stderr
    assert "opentelemetry" not in checked.stderr


def test_the_image_is_given_all_that_the_wheel_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    given = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)

    assert {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]} <= set(given)


def test_pages_files_and_mcp_streams_work_behind_nginx(tmp_path, migrated_database):
    tls_port, port, folder = free_port(), free_port(), tmp_path / "nginx"
    url = f"https://127.0.0.1:{tls_port}"
    shutil.copytree(migrated_database, tmp_path / "data")
    with (
        Installation(tmp_path, **compose_environment(url)) as product,
        nginx(folder, tls_port, port) as plain,
    ):
        web = product.spawn("--port", str(port))
        link = product.run("user", "invite", "ada", "--role", "admin").stdout.strip()
        web.wait_for("is running")
        site = SimpleNamespace(url=url, certificate=folder / "tls/fullchain.pem")

        admin = log_in(site, link)
        workspace = admin.create_workspace(runner="external")
        task = upload(admin, workspace)
        token = product.run("token", "create", "--workspace", workspace).stdout.strip()
        work_over_a_stream(f"{url}/mcp/{workspace}?token={token}", admin, task)
        check_plain_http(url, f"http://127.0.0.1:{plain}", f"http://127.0.0.1:{port}")

        forged = admin.http.get("/review/", headers={"X-Forwarded-For": "203.0.113.9"})
        line = json.loads(web.wait_for(f".*{forged.headers['X-Request-ID']}.*"))
        assert (line["client.address"], line["url.scheme"]) == ("127.0.0.1", "https")
        product.kill()
        assert admin.http.get(f"{link}?token={token}").status_code == 502
        eventually(lambda: '"502"' in (folder / "access.log").read_text())

    assert line["http_request_id"] in (folder / "access.log").read_text()
    logs = web.printed + "".join(log.read_text() for log in folder.glob("*.log"))
    assert token not in logs
    assert link.split("/")[-2] not in logs


def log_in(site, link):
    def browser():
        visitor, trust = Visitor(site.url), ssl.create_default_context(cafile=site.certificate)
        options = {"verify": trust, "follow_redirects": True, "timeout": 60, "trust_env": False}
        visitor.http = httpx2.Client(base_url=site.url, headers={"Origin": site.url}, **options)
        return visitor

    browser().submit(link, password=PASSWORD, again=PASSWORD)
    admin = browser()
    home = admin.submit("/login/", username="ada", password=PASSWORD, follow=True)
    assert str(home.url).startswith(site.url)
    assert home.headers["Strict-Transport-Security"].startswith("max-age=31536000")
    assert {cookie.name for cookie in admin.http.cookies.jar if cookie.secure} >= {"csrftoken", "sessionid"}
    assert admin.read(re.search(r"/static/[^\"]+\.css", home.text)[0])
    assert admin.http.post("/workspaces/new/", data={"name": "No token"}).status_code == 403
    return admin


def upload(admin, workspace):
    fields = {
        "workspace": workspace,
        "brief": "Read it.",
        "csrfmiddlewaretoken": admin.http.cookies["csrftoken"],
    }
    content = os.urandom(9_000_000)
    page = admin.http.post("/tasks/new/", data=fields, files={"attachments": ("scan.bin", content)})
    assert admin.http.get(re.search(r"/attachments/\w+/", page.text)[0]).content == content
    too_much = admin.http.post("/tasks/new/", data=fields, files={"attachments": ("scan.bin", content * 2)})
    assert (too_much.status_code, too_much.text[:30]) == (413, "This request is over the limit")
    return page.url.path[-12:-1]


def work_over_a_stream(url, admin, task):
    with closing(Wire(url)) as agent:
        assert agent.start_next() == task
        agent.listen()
        admin.submit(f"/tasks/{task}/", message="Mind the date.")
        assert "Mind the date." in agent.push()[1]["content"]
        agent.text("submitOutput", taskId=task, text="It is a scan.")
    admin.judge(task, "approve")


def check_plain_http(url, proxy, direct):
    with httpx2.Client(trust_env=False, verify=False) as http:
        assert http.get(f"{proxy}/login/").headers["Location"] == "https://127.0.0.1/login/"
        assert http.get(f"{direct}/login/").headers["Location"] == f"{url}/login/"
        assert http.get(f"{direct}/healthz").status_code == 200
