"""Each fault is a context manager over a drill: it strikes on entry, and is repaired on exit."""

import errno
import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass

import redis

from tests.drill.deployment import role_of
from tests.drill.workload import Bait

DISK_SIZE = "512m"
FREEZE_TRIES = 200


@dataclass(frozen=True)
class Fault:
    name: str
    strike: Callable
    # Work must go on in spite of it, so it is repaired only after work has resumed.
    is_survived: bool = False
    # Whether it has been felt yet. It is not repaired before.
    has_told: Callable = lambda drill: True


def fault(name, **options):
    return lambda function: Fault(name, contextmanager(function), **options)


@contextmanager
def _killed(drill, *roles):
    for role in roles:
        drill.deployment.kill(role)
    yield
    for role in roles:
        drill.deployment.spawn(role)


@contextmanager
def _frozen(drill, role, is_well_aimed=lambda name: True):
    process = drill.deployment.running[role]
    drill.deployment.ever_frozen.add(process.name)
    process.popen.send_signal(signal.SIGSTOP)
    for _ in range(FREEZE_TRIES):
        if is_well_aimed(process.name):
            break
        process.popen.send_signal(signal.SIGCONT)
        time.sleep(0.01)
        process.popen.send_signal(signal.SIGSTOP)
    yield
    process.popen.send_signal(signal.SIGCONT)


def _frozen_with_a_lock(drill, role):
    """The worst moment, if one can be found: others then wait for what it has locked."""

    def holds_a_lock(name):
        open_ones = "SELECT application_name FROM pg_stat_activity WHERE backend_xid IS NOT NULL"
        time.sleep(0.02)
        holds = (name,) in drill.deployment.rows(open_ones)
        drill.frozen_with_a_lock += holds
        return holds

    return _frozen(drill, role, holds_a_lock)


def _caller(drill, bait):
    return role_of(drill.snare.caught[bait])


@fault("Kill a worker", is_survived=True)
def kill_worker(drill):
    with _killed(drill, _caller(drill, Bait.TOOL_CALL)):
        yield


@fault("Kill a web process", is_survived=True)
def kill_web(drill):
    with _killed(drill, drill.random.choice(drill.deployment.web_roles)):
        yield


@fault("Kill every process")
def kill_everything(drill):
    with _killed(drill, *drill.deployment.roles):
        yield


@fault("Freeze a worker", is_survived=True)
def freeze_worker(drill):
    with _frozen_with_a_lock(drill, _caller(drill, Bait.MODEL_CALL)):
        yield


@fault("Freeze a web process", is_survived=True)
def freeze_web(drill):
    with _frozen_with_a_lock(drill, drill.random.choice(drill.deployment.web_roles)):
        yield


@fault("Freeze the process")
def freeze_embedded(drill):
    with _frozen(drill, "serve"):
        time.sleep(drill.form.lease_seconds)
        yield


@fault("Flush Redis", is_survived=True)
def flush_redis(drill):
    with redis.Redis.from_url(drill.deployment.redis.url) as client:
        client.flushall()
    yield


@fault("Kill Redis")
def kill_redis(drill):
    drill.deployment.redis.stop(signal.SIGKILL)
    yield
    drill.deployment.redis.start()


@fault("Restart PostgreSQL")
def restart_postgres(drill):
    drill.deployment.postgres.stop(signal.SIGINT)
    yield
    drill.deployment.postgres.start()


@fault("Crash PostgreSQL")
def crash_postgres(drill):
    """Its immediate shutdown, after which it recovers from its log."""
    drill.deployment.postgres.stop(signal.SIGQUIT)
    yield
    drill.deployment.postgres.start()


@fault("The model fails", has_told=lambda drill: drill.provider.troubled >= 2)
def fail_model(drill):
    with drill.provider.failing():
        yield


@fault("The model stalls", has_told=lambda drill: drill.provider.troubled)
def stall_model(drill):
    with drill.provider.stalling():
        yield


@fault("The model is down")
def stop_model(drill):
    drill.provider.stop()
    yield
    drill.provider.start()


def _was_refused(drill):
    return any(status == 503 for status, _ in drill.people.refusals - drill.earlier_refusals)


@fault("Fill the disk", has_told=_was_refused)
def fill_disk(drill):
    with (_filled if drill.deployment.data.is_mount() else _no_file_grows)(drill.deployment):
        yield


@contextmanager
def small_disk(folder):
    """Mounting takes privileges. Without them the folder stays as it is."""
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_SIZE}", "drill", folder]
    is_mounted = subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield "a full tmpfs" if is_mounted else "a limit on the size of files"
    finally:
        if is_mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def _filled(deployment):
    # SQLite would go on for a while in the space that its log has already.
    deployment.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    filler = deployment.data / "filler"
    with filler.open("wb") as file:
        while room := (disk := os.statvfs(filler)).f_bavail * disk.f_frsize:
            try:
                os.posix_fallocate(file.fileno(), filler.stat().st_size, room)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
    yield
    filler.unlink()


@contextmanager
def _no_file_grows(deployment):
    pid = deployment.running["serve"].popen.pid
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
