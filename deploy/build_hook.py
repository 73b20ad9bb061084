"""Adds onnxruntime when pip installs from source on a system that has a wheel of it.

An environment marker cannot tell glibc from musl, or safely compare versions of macOS, so pyproject.toml
cannot ask for it on Linux or an Intel Mac without making Alpine and older Macs fail.
"""

import os
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import sys_tags

# The platforms that it has wheels for, and the last Python on each.
LAST_PYTHONS = {
    "manylinux_2_28_x86_64": (3, 14),
    "manylinux_2_28_aarch64": (3, 14),
    "macosx_13_0_x86_64": (3, 13),
}


class EmbeddingsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # Another builder's wheel may be meant for any system. Hatchling knows pip by the same variable.
        if "PIP_BUILD_TRACKER" in os.environ and has_wheel():
            build_data["dependencies"].append("onnxruntime>=1.22")


def has_wheel() -> bool:
    return any(sys.version_info[:2] <= LAST_PYTHONS.get(tag.platform, ()) for tag in sys_tags())
