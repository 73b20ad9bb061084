"""Pinned npm packages, installed once into the user's cache, and a Node that can run them."""

import hashlib
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from tests.services import program

SOURCE = Path(__file__).with_name("node")
# The conformance suite and Claude Code's adapter need this version, which is newer than Debian's.
NODE = 22
QUIET = ("--no-audit", "--no-fund")


def run_node(script, *arguments, **variables):
    """`script` is a path from the folder that holds `node_modules`."""
    node, folder = installed(SOURCE)
    return _run(node, script, *arguments, cwd=folder, env=os.environ | variables)


@cache
def installed(source):
    """Install the lock file in the folder `source`. Returns Node, and the folder with `node_modules`."""
    npm = program("npm")
    sources = sorted(path for path in source.iterdir() if path.is_file())
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    root = user_cache_path("agentrq-tests", ensure_exists=True)
    folder = root / f"npm-{digest[:12]}"
    with FileLock(root / "npm.lock"):
        if not (folder / "installed").exists():
            folder.mkdir(exist_ok=True)
            for path in sources:
                shutil.copy(path, folder)
            _run(npm, "ci", "--ignore-scripts", *QUIET, cwd=folder)
            (folder / "installed").touch()
        return _recent_node(npm, root / f"node-{NODE}"), folder


def _recent_node(npm, folder):
    if int(_run(program("node"), "--print", "parseInt(process.versions.node)")) >= NODE:
        return program("node")
    node = folder / "bin" / "node"
    if not node.exists():
        if shutil.which("micromamba"):
            _run("micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", f"nodejs={NODE}")
        else:
            _run(npm, "install", "--global", "--prefix", folder, *QUIET, f"node@{NODE}")
    return node


def _run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
