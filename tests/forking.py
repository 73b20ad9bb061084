"""Runs a Python script in a process of its own, forked from one that has imported the libraries.

Importing them is most of what a start costs. None of the product is imported before the fork.
"""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
import time

LIBRARIES = """
celery.app.amqp celery.app.base celery.beat celery.concurrency.thread celery.worker.consumer
celery.worker.worker chardet cryptography.fernet django.contrib.auth.hashers
django.core.asgi django.core.management.commands.migrate django.db.backends.postgresql.base
django.db.backends.sqlite3.base django.forms django.shortcuts django.views.generic environ filelock
genai_prices genai_prices.data httpcore2 httpx2 jsonschema kombu.transport.memory kombu.transport.redis
acp markdown_it mcp mcp.server.streamable_http_manager nh3 numpy openai openai.resources.chat
psycopg_pool pygments.formatters.html pygments.lexers rapidfuzz redis regex servestatic.middleware
uvicorn uvicorn.protocols.http.auto
""".split()

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(LIBRARIES)


class Fork:
    """As much of `subprocess.Popen` as the tests use. The streams are paths, and the session is new."""

    def __init__(self, command, environment, folder, streams):
        self.args = [*map(str, command)]
        self._process = _context.Process(target=_run, args=(self.args, environment, folder, streams))
        self._process.start()
        self.pid = self._process.pid
        while self.poll() is None and not _leads_a_group(self.pid):
            time.sleep(0.005)

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()


def _leads_a_group(pid):
    try:
        return os.getpgid(pid) == pid
    except ProcessLookupError:
        return False


def _run(command, environment, folder, streams):
    from django.conf import settings
    from django.contrib.auth.hashers import PBKDF2PasswordHasher

    # Each hash takes a third of a second. A start from cold still does the real work.
    PBKDF2PasswordHasher.iterations = 1000
    gc.freeze()
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), command
    assert not settings.configured, "one of LIBRARIES read the tests' settings"
    runpy.run_path(command[0], run_name="__main__")
