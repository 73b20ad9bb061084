"""Installing and running where onnxruntime or llama.cpp has no wheel."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from packaging.tags import Tag

from deploy import build_hook
from tests.deploy.production import ROOT
from tests.product import Installation
from tests.team import prompt_of

pytestmark = pytest.mark.standalone

NEWEST = "3.15"
LINUX, ALPINE, INTEL_MAC = "x86_64-manylinux_2_28", "x86_64-unknown-linux-musl", "x86_64-apple-darwin"
# uv's name for a system, a Python, and which packages that AgentRQ can do without have wheels there.
SYSTEMS = [
    (LINUX, "3.11", {"onnxruntime", "xllamacpp", "ml-dtypes"}),
    (LINUX, "3.14", {"onnxruntime", "xllamacpp", "ml-dtypes"}),
    (LINUX, NEWEST, {"xllamacpp", "ml-dtypes"}),
    ("aarch64-manylinux_2_28", "3.12", {"onnxruntime", "xllamacpp", "ml-dtypes"}),
    (ALPINE, "3.12", set()),
    (ALPINE, NEWEST, set()),
    ("aarch64-unknown-linux-musl", "3.12", set()),
    (INTEL_MAC, "3.13", {"onnxruntime", "xllamacpp", "ml-dtypes"}),
    (INTEL_MAC, "3.14", {"xllamacpp", "ml-dtypes"}),
    (INTEL_MAC, NEWEST, {"xllamacpp", "ml-dtypes"}),
    ("aarch64-apple-darwin", "3.14", {"onnxruntime", "xllamacpp", "ml-dtypes"}),
    ("aarch64-apple-darwin", NEWEST, {"xllamacpp", "ml-dtypes"}),
    ("x86_64-pc-windows-msvc", "3.12", {"onnxruntime", "xllamacpp", "ml-dtypes"}),
    ("x86_64-pc-windows-msvc", NEWEST, {"xllamacpp", "ml-dtypes"}),
]
ABSENT = ("onnxruntime", "xllamacpp", "ml_dtypes")
WITHOUT_THEM = (
    f"import sys; sys.modules.update(dict.fromkeys({ABSENT})); from agentrq.cli import main; main()"
)


def resolve(system, python, *arguments, given=""):
    """The chosen releases, by name."""
    options = f"--quiet --no-header --no-annotate --python-platform {system} --python-version {python}"
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "uv",
            "pip",
            "compile",
            "--python",
            sys.executable,
            *options.split(),
            *arguments,
        ],
        input=given,
        cwd=ROOT,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return dict(line.split("==") for line in result.stdout.split())


@pytest.mark.slow
@pytest.mark.parametrize(("system", "python", "available"), SYSTEMS)
def test_each_way_of_installing_needs_no_compiler(system, python, available):
    wheels = ("--only-binary", ":all:")
    extra = ("--extra", "local") if "xllamacpp" in available else ()
    plain, fullest = (resolve(system, python, "pyproject.toml", *wheels, *each) for each in ((), extra))
    # pip takes the newest release even where it must be built, and does not look back for a wheel.
    newest = resolve(system, python, "pyproject.toml", *extra)
    assert (plain.keys() <= fullest.keys(), fullest) == (True, newest)

    optional = re.search(r"OPTIONAL := '(.+)'", (ROOT / "Makefile").read_text())[1]
    lock = (ROOT / "requirements.lock").read_text().splitlines()
    lines = [line for line in lock if not re.match(optional, line) or line.split("==")[0] in available]
    locked = resolve(system, python, "-", *wheels, given="\n".join(lines))

    for chosen in (fullest, locked):
        assert {name for name in chosen if re.match(optional, f"{name}==")} == available


@pytest.mark.parametrize(
    ("platform", "python", "is_added"),
    [
        ("manylinux_2_28_x86_64", (3, 14), True),
        ("manylinux_2_28_x86_64", (3, 15), False),
        ("musllinux_1_2_x86_64", (3, 12), False),
        ("macosx_13_0_x86_64", (3, 13), True),
        ("macosx_13_0_x86_64", (3, 14), False),
        ("macosx_12_0_x86_64", (3, 12), False),
    ],
)
def test_the_build_knows_where_onnxruntime_has_a_wheel(platform, python, is_added, monkeypatch):
    with monkeypatch.context() as system:
        system.setattr(build_hook, "sys_tags", lambda: [Tag("cp3", "cp3", platform)])
        system.setattr(sys, "version_info", python)
        has_wheel = build_hook.has_wheel()
    assert has_wheel == is_added


def test_only_a_wheel_that_pip_builds_for_this_system_asks_for_onnxruntime(tmp_path):
    builders = {
        "pip": ["pip", "wheel", ".", "--no-deps", "--no-index", "--no-build-isolation", "--wheel-dir"],
        "hatchling": ["hatchling", "build", "--target", "wheel", "--directory"],
    }
    asks = {}
    for name, command in builders.items():
        subprocess.run([sys.executable, "-m", *command, tmp_path / name], cwd=ROOT, check=True)
        with zipfile.ZipFile(next((tmp_path / name).glob("*.whl"))) as wheel:
            metadata = wheel.read(next(each for each in wheel.namelist() if each.endswith("/METADATA")))
        asks[name] = bool(re.search(rb"^Requires-Dist: onnxruntime[^;\n]*$", metadata, re.MULTILINE))
    assert asks == {"pip": build_hook.has_wheel(), "hatchling": False}


@pytest.mark.slow
def test_without_those_packages_it_says_so_once_and_recalls_by_words(
    tmp_path, model_server, migrated_database
):
    shutil.copytree(migrated_database, tmp_path / "data")
    variables = {
        "OPENAI_BASE_URL": model_server.url,
        "AGENTRQ_MODEL": "test-model",
        "AGENTRQ_EMBEDDING_MODEL": "Xenova/all-MiniLM-L6-v2",
        "HF_HOME": str(tmp_path / "hub"),
    }
    with Installation(tmp_path, [sys.executable, "-c", WITHOUT_THEM], **variables) as installation:
        admin = installation.start().first_admin()
        workspace = admin.create_workspace()
        model_server.script("Refunds take five days.")
        admin.judge(admin.add_task(workspace, "How long does a refund take?"), "approve")
        admin.output_id(admin.add_task(workspace, "Where is my refund?"))
        (prompt,) = (p for p in map(prompt_of, model_server.requests) if "Where is my refund?" in p)
        assert "Refunds take five days." in prompt

        assert "onnxruntime" not in admin.read(f"/workspaces/{workspace}/memory/")
        assert "This needs the <code>local</code> extra" in admin.read("/settings/models/")
        doctor = installation.run("doctor")
        said = [line for line in installation.web.printed.splitlines() if re.search("onnx|words|mbedd", line)]

    assert [line.partition(":")[0] for line in said] == ["Recall goes by words, not by meaning"]
    assert doctor.returncode == 0, doctor.stdout
    assert re.search(r"ok +Embeddings +onnxruntime is not installed.* by words alone", doctor.stdout)
    assert not (tmp_path / "hub").exists()
