"""The product's settings, cut off from whatever installation the environment points at."""

import atexit
import os
import shutil
import tempfile

# Servers that the tests may use in place of starting their own. They make their own databases there.
os.environ.setdefault("TEST_DATABASE_URL", os.environ.get("DATABASE_URL", ""))
os.environ.setdefault("TEST_REDIS_URL", os.environ.get("REDIS_URL", ""))
for name in list(os.environ):
    if name.startswith(("AGENTRQ_", "OPENAI_", "OTEL_")) or name in ("DATABASE_URL", "REDIS_URL"):
        del os.environ[name]

_folder = os.environ["AGENTRQ_DATA_DIR"] = tempfile.mkdtemp(prefix="agentrq-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ["AGENTRQ_EMBEDDING_MODEL"] = "off"
ON_POSTGRES = os.environ.get("TEST_DATABASE") == "postgres"
if ON_POSTGRES:
    os.environ["DATABASE_URL"] = "postgres://set-by-conftest/agentrq"

from agentrq.settings import *  # noqa: E402, F403
from agentrq.settings import DATABASES  # noqa: E402

os.environ.pop("DATABASE_URL", None)
# Tables are made from the models. The real command runs the migrations, and `make check` compares the two.
DATABASES["default"]["TEST"] = {"MIGRATE": False}
if not ON_POSTGRES:
    # A file, so that threads and locks behave as they do in the product.
    DATABASES["default"]["TEST"]["NAME"] = f"{_folder}/test.sqlite3"
    DATABASES["default"]["OPTIONS"]["cached_statements"] = 4000
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
