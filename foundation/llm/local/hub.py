"""Files from the Hugging Face hub, through its own client, cache and HF_* settings."""

import errno
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from foundation.llm.local import LocalModelError
from foundation.text import one_line

T = TypeVar("T")
Progress = Callable[[int, int], None]

CONNECT_SECONDS = 10
LISTING_SECONDS = 30
REPORT_SECONDS = 0.25


class HubUnavailable(LocalModelError):
    """The hub refused or could not be reached."""


@dataclass(frozen=True)
class Repository:
    name: str
    revision: str = "main"

    def snapshots(self) -> list[dict[str, Path]]:
        """List the finished downloads of each cached commit, the current one first. Uses no network."""
        root = _cache() / f"models--{self.name.replace('/', '--')}"
        ref = root / "refs" / self.revision
        current = root / "snapshots" / (ref.read_text().strip() if ref.is_file() else self.revision)
        # Downloading any other file moves the branch on, and leaves ours under an older commit.
        older = sorted(set(root.glob("snapshots/*")) - {current}) if self.revision == "main" else []
        return [files_under(folder) for folder in (current, *older)]

    def sizes(self, tick: Callable[[], None] = lambda: None) -> dict[str, int]:
        """List the hub's files with their bytes. `tick` may raise to stop waiting."""
        listing = self._in_background(self._list)
        # The client sets no timeout on this request.
        deadline = time.monotonic() + LISTING_SECONDS
        while not wait([listing], REPORT_SECONDS).done:
            tick()
            if time.monotonic() > deadline:
                raise _unreachable(self.name)
        return listing.result()

    def download(self, sizes: dict[str, int], progress: Progress = lambda done, total: None) -> list[Path]:
        """Download files. `progress` is called on this thread, also in a stall, and may raise to cancel."""
        total, cached = sum(sizes.values()), self.snapshots()[0]
        require_space(_cache(), sum(size for name, size in sizes.items() if name not in cached))
        progress(0, total)
        meter = _Meter()
        paths = self._in_background(lambda: [self._fetch(name, size, meter) for name, size in sizes.items()])
        try:
            while not wait([paths], REPORT_SECONDS).done:
                progress(min(meter.done, total), total)
        except BaseException:
            meter.cancel()
            raise
        result = paths.result()
        progress(total, total)
        return result

    def _list(self) -> dict[str, int]:
        from huggingface_hub import HfApi, RepoFile

        # The listing retries for half a minute when there is no network; this request fails at once.
        HfApi().model_info(self.name, revision=self.revision, timeout=CONNECT_SECONDS)
        entries = HfApi().list_repo_tree(self.name, revision=self.revision, recursive=True)
        return {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}

    def _fetch(self, name: str, size: int, meter: "_Meter") -> Path:
        from huggingface_hub import hf_hub_download

        before = meter.done
        path = hf_hub_download(self.name, name, revision=self.revision, tqdm_class=meter.bar_class())
        meter.done = before + size
        return Path(path)

    def _in_background(self, work: Callable[[], T]) -> Future[T]:
        """Run work on a daemon thread, since an executor would hold up exit until the download ended."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                explained = _explain(error, self)
                explained.__cause__ = error
                future.set_exception(explained)

        threading.Thread(target=run, name="hub", daemon=True).start()
        return future


def files_under(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    if free < needed:
        raise LocalModelError(
            f"The model needs {needed / 1e6:,.0f} MB, but only {free / 1e6:,.0f} MB is free in {folder}."
        )


def _cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE).expanduser().resolve()


class _Meter:
    """Counts the bytes that the client reports to its progress bar."""

    def __init__(self) -> None:
        self.done = 0
        self.cancelled = False

    def cancel(self) -> None:
        self.cancelled = True
        # Xet transfers run in native threads, which an exception in the bar does not unwind.
        with suppress(ImportError):
            from huggingface_hub.utils._xet import abort_xet_session

            abort_xet_session()  # type: ignore[no-untyped-call]

    def bar_class(self) -> Any:
        from huggingface_hub.utils.tqdm import tqdm

        meter, start = self, self.done

        class Bar(tqdm):
            def __init__(self, **options: Any) -> None:
                super().__init__(**{**options, "disable": True})  # type: ignore[no-untyped-call]
                self.count = 0

            # Xet has two bars, bytes received and bytes written; the one ahead counts.
            def update(self, n: float | None = 1) -> None:
                if meter.cancelled:
                    raise LocalModelError("The download was cancelled.")
                self.count += int(n or 0)
                meter.done = max(meter.done, start + self.count)

        return Bar


def _explain(error: Exception, repository: Repository) -> LocalModelError:
    import httpx2
    from huggingface_hub import errors

    name = repository.name
    if isinstance(error, errors.LocalEntryNotFoundError) and isinstance(error.__cause__, Exception):
        error = error.__cause__
    match error:
        case errors.GatedRepoError():
            return HubUnavailable(f"{name} is gated: accept its terms on Hugging Face and set HF_TOKEN.")
        case errors.RepositoryNotFoundError():
            return HubUnavailable(f"Hugging Face has no public model named {name}.")
        case errors.RevisionNotFoundError():
            return LocalModelError(f"{name} has no revision named {repository.revision}.")
        case errors.HfHubHTTPError():
            return HubUnavailable(f"Hugging Face refused to send {name} (HTTP {error.response.status_code}).")
        case errors.OfflineModeIsEnabled():
            return HubUnavailable(f"{name} is not downloaded yet, and HF_HUB_OFFLINE is set.")
        case httpx2.TransportError() | errors.FileMetadataError():
            return _unreachable(name)
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return LocalModelError(f"The disk that holds {_cache()} filled up while downloading {name}.")
    return LocalModelError(f"{name} could not be downloaded: {one_line(str(error), 200).rstrip('.')}.")


def _unreachable(name: str) -> HubUnavailable:
    return HubUnavailable(f"Hugging Face could not be reached to download {name}.")
