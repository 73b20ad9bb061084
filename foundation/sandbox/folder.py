"""The only files that sandboxed code sees. They are in memory, and the given ones are fetched when read."""

import codecs
import errno
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any

from pydantic_monty import CallbackFile, MemoryFile, MontyFileHandle, OSAccess, OsFunction

from foundation.errors import Refused
from foundation.files.decoding import decode
from foundation.files.kinds import Kind, kind_of
from foundation.files.reader import read_document
from foundation.sandbox import limits
from foundation.text import one_line

SCRATCH = PurePosixPath("/tmp")
# Where a given file is, once the worker has written one of the same name.
ORIGINALS = "original"
LONGEST_PATH = 400


class Folder(OSAccess):
    def __init__(self, given: Mapping[str, Callable[[], bytes]], own: Mapping[str, bytes]) -> None:
        """Hold the files. Those in `own`, which it wrote before, can be changed and replace given ones."""
        self._given = {
            PurePosixPath("/", ORIGINALS * (name in own), name): read
            for name, read in given.items()
            if name != ORIGINALS or not given.keys() & own.keys()
        }
        files = [CallbackFile(path, self._read_given, _refuse_to_write) for path in self._given]
        taken = {SCRATCH.name, *(path.parts[1] for path in self._given)}
        self._own = {name: content for name, content in own.items() if name not in taken}
        own_files = [MemoryFile(name, content) for name, content in self._own.items()]
        super().__init__([*files, *own_files], max_total_file_bytes=limits.WRITTEN_BYTES)
        if SCRATCH not in self._given:
            self.path_mkdir(SCRATCH, parents=False, exist_ok=True)
        self._made: set[PurePosixPath] = set()
        # Joined when they are needed. Otherwise each row of a table would copy all the rows before it.
        self._appended: list[bytes] = []
        self._appended_to = PurePosixPath()
        self._appended_bytes = 0
        self._next_encoding = ""
        # Of the files that were last opened with one other than UTF-8.
        self._encodings: dict[PurePosixPath, str] = {}

    def name_encoding(self, encoding: str | None) -> None:
        """Take the encoding for the file that is opened next. Monty itself knows only UTF-8."""
        # It refuses one that does not exist, or is not for text.
        "".encode(encoding := encoding or "utf-8")
        self._next_encoding = codecs.lookup(encoding).name

    def dispatch(
        self,
        function_name: OsFunction,
        args: tuple[Any, ...],
        kwargs: dict[str, Any] | None = None,
        *,
        is_async: bool = False,
    ) -> Any:
        paths = [each for each in args if isinstance(each, PurePosixPath)]
        if any(len(str(path)) > LONGEST_PATH for path in paths):
            raise OSError(errno.ENAMETOOLONG, "File name too long")
        if function_name == "Path.append_text" and paths == [self._appended_to]:
            return self._append_later(args[1])
        self._flush()
        self._made.update(path for path in paths if _may_create(function_name, args))
        if len(self._made) > limits.WRITTEN_PATHS:
            raise OSError(errno.ENOSPC, f"More than {limits.WRITTEN_PATHS} files and folders")
        if function_name == "open" and paths:
            self._encodings[paths[0]], self._next_encoding = self._next_encoding, ""
        if paths and paths[0] in self._given and _may_create(function_name, args):
            self._make_own(paths[0])
        result = super().dispatch(function_name, args, kwargs, is_async=is_async)
        if function_name == "Path.append_text" and paths:
            self._appended_to = paths[0]
        return result

    def path_write_text(self, path: PurePosixPath | MontyFileHandle, data: str) -> int:
        self.path_write_bytes(path, data.encode(self._encoding_of(path)))
        return len(data)

    def path_append_text(self, path: PurePosixPath | MontyFileHandle, data: str) -> int:
        is_start = not (self.path_exists(_plain(path)) and self.path_read_bytes(path))
        self.path_append_bytes(
            path, data.encode(self._encoding_of(path)) if is_start else self._more(path, data)
        )
        return len(data)

    def path_read_text(self, path: PurePosixPath | MontyFileHandle) -> str:
        """Read text. A given file's encoding is found unless the code names a local one."""
        name, encoding = _plain(path), self._encoding_of(path)
        if name not in self._given:
            return self.path_read_bytes(path).decode(encoding)
        try:
            data = self.path_read_bytes(path)
            if not encoding.startswith(("utf", "ascii")) and kind_of(name.name, data) == Kind.TEXT:
                return decode(data, encoding)[0]
            document = read_document(name.name, data)
        except Refused as refusal:
            raise ValueError(str(refusal)) from None
        if document.kind in (Kind.IMAGE, Kind.OTHER):
            raise ValueError(f"{name.name} is not text. Open it with 'rb'. {document.note}".strip())
        return document.text

    def content_of(self, name: str) -> bytes:
        self._flush()
        return self.path_read_bytes(PurePosixPath("/", name))

    def listing(self) -> str:
        """Name the files that it began with."""
        return one_line(", ".join([*self._own, *(str(path)[1:] for path in self._given)]), 1000)

    def written(self) -> dict[str, bytes]:
        """Collect what is new or changed outside the scratch folder, by name. A removed file is empty."""
        self._flush()
        files = [file for file in self.files if isinstance(file, MemoryFile) and not file.deleted]
        kept = [file.path for file in files if not file.path.is_relative_to(SCRATCH)]
        now = dict.fromkeys(self._own, b"") | {
            "-".join(path.parts[1:]): self.path_read_bytes(path) for path in kept
        }
        return {name: content for name, content in now.items() if content != self._own.get(name, b"")}

    def _make_own(self, path: PurePosixPath) -> None:
        """Let the code change a copy of an attachment, which joins the output. Reference files stay."""
        if len(path.parts) == 2:
            data = self.path_read_bytes(path)
            self.path_unlink(path)
            del self._given[path]
            self.path_write_bytes(path, data)

    def _encoding_of(self, path: PurePosixPath | MontyFileHandle) -> str:
        return self._encodings.get(_plain(path)) or "utf-8"

    def _more(self, path: PurePosixPath | MontyFileHandle, text: str) -> bytes:
        """Encode what follows a file's start, and so has no byte order mark."""
        encoding = self._encoding_of(path)
        return text.encode(encoding).removeprefix("".encode(encoding))

    def _read_given(self, path: PurePosixPath) -> bytes:
        if path not in self._given:
            raise PermissionError("A file that was given cannot be renamed.")
        return self._given[path]()

    def _append_later(self, text: str) -> int:
        self._appended.append(data := self._more(self._appended_to, text))
        self._appended_bytes += len(data)
        if self._appended_bytes > limits.WRITTEN_BYTES // 20:
            self._flush()
        return len(text)

    def _flush(self) -> None:
        data, path = b"".join(self._appended), self._appended_to
        self._appended, self._appended_bytes, self._appended_to = [], 0, PurePosixPath()
        if data:
            self.path_append_bytes(path, data)


def _plain(path: PurePosixPath | MontyFileHandle) -> PurePosixPath:
    return PurePosixPath(path.path if isinstance(path, MontyFileHandle) else path)


def _may_create(function_name: str, args: tuple[Any, ...]) -> bool:
    if function_name == "open":
        return not args[1].startswith("r")
    return any(word in function_name for word in ("write", "append", "mkdir", "create"))


def _refuse_to_write(path: PurePosixPath, content: str | bytes) -> None:
    raise PermissionError(f"{path.name} was given to you, and cannot be changed. Write under another name.")
