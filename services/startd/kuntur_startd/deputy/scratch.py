"""A run's private directory: what is put in it, and what the job has made of it."""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Sequence

from kuntur_pool.manifest import STDERR, STDOUT
from kuntur_pool.parcels import FileError, Packer, Source, blaming, name_parts, unpack
from kuntur_pool.trees import remove_tree
from kuntur_proto.files import Parcel, Piece
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_startd.deputy.cache import InputCache
from kuntur_startd.deputy.calls import JOB_AD, MACHINE_AD, Done, Keep, Outputs, Program, Recalled

_Version = tuple[int, int, int]


class Scratch:
    def __init__(self, path: bytes, cache: InputCache) -> None:
        self.path = path
        self._cache = cache
        self._made = self._prepared = False
        self._restored: set[bytes] = set()
        self._inputs: dict[bytes, _Version] = {}
        self._never_returned = {JOB_AD, MACHINE_AD, STDOUT, STDERR}
        self._packer = Packer([])

    def unpack(self, pieces: Sequence[Piece], restored: bool = False) -> Done | Failed:
        if restored:
            self._restored.update(piece.name for piece in pieces if b"/" not in piece.name)
        try:
            self._make()
            for piece in pieces:
                with blaming(piece.name):
                    unpack(piece, os.path.join(self.path, *name_parts(piece.name)))
        except FileError as error:
            if error.number in (errno.ENOSPC, errno.EDQUOT) and self._cache.give_way():
                return self.unpack(pieces)
            return error.failure("write the input", "execute", HoldCode.TRANSFER_INPUT_ERROR)
        return Done()

    def recall(self, version: str) -> Recalled:
        return Recalled(self._made and self._cache.recall(version, self.path))

    def keep(self, call: Keep) -> None:
        self._cache.keep(call.version, self.path, call.names, call.most_bytes)

    def prepare(self, program: Program) -> Failed | None:
        """Notes the inputs as they are before the job runs, and adds the two ads."""
        try:
            if self._made and not self._prepared:
                with blaming(self.path):
                    self._note_inputs()
            self._prepared = True
            self._make()
            for name, text in program.ads.items():
                with blaming(path := os.path.join(self.path, name)), open(path, "wb") as file:
                    file.write(text)
        except FileError as error:
            return error.failure("write", "execute", HoldCode.INITIAL_DIRECTORY_ERROR)
        if program.transferred:
            self._never_returned.add(os.path.basename(program.argv[0]))
        return None

    def list_outputs(self, streams: list[bytes], listed: list[Source] | None) -> Outputs | Failed:
        try:
            with blaming(self.path):
                os.chmod(self.path, 0o700)
                files = self._files()
        except FileError as error:
            return _unreadable(error)
        sources = [Source(name, name) for name in streams if name in files]
        if listed is None:
            changed = (name for name in files if files[name] != self._inputs.get(name))
            listed = [Source(n, n) for n in sorted(changed) if n not in self._never_returned]
        missing = None
        for source in listed:
            try:
                with blaming(source.path):
                    os.stat(os.path.join(self.path, source.path))
                sources.append(source)
            except FileError as error:
                missing = missing or _unreadable(error)
        return Outputs(sources, missing)

    def pack(self, sources: list[Source] | None) -> Parcel | Failed:
        if sources is not None:
            self._packer = Packer([Source(os.path.join(self.path, p), n) for p, n in sources])
        try:
            return self._packer.pack()
        except FileError as error:
            error.path = error.path.removeprefix(self.path + b"/")
            return _unreadable(error)

    def is_bare(self) -> bool:
        """It holds only the two ads, and so is quick to remove."""
        with contextlib.suppress(OSError), os.scandir(self.path) as entries:
            return all(it.name in (JOB_AD, MACHINE_AD) and it.is_file() for it in entries)
        return False

    def remove(self) -> int:
        """Returns the size that it had."""
        try:
            return remove_tree(self.path)
        except OSError as error:
            print(f"cannot remove {os.fsdecode(self.path)}: {error}", file=sys.stderr)
            return 0

    def _make(self) -> None:
        if not self._made:
            with blaming(self.path):
                os.mkdir(self.path, 0o700)
            self._made = True

    def _note_inputs(self) -> None:
        # File times move in ticks. Dating the inputs back shows even a change made at once.
        for name, (_, _, modified_ns) in self._files().items():
            earlier_ns = modified_ns - 1_000_000_000
            os.utime(os.path.join(self.path, name), ns=(earlier_ns, earlier_ns))
        self._inputs = {n: v for n, v in self._files().items() if n not in self._restored}

    def _files(self) -> dict[bytes, _Version]:
        """The regular files at the top, and the links to such."""
        files = {}
        for name in os.listdir(self.path):
            with contextlib.suppress(OSError):
                status = os.stat(os.path.join(self.path, name))
                if stat.S_ISREG(status.st_mode):
                    files[name] = status.st_ino, status.st_size, status.st_mtime_ns
        return files


def _unreadable(error: FileError) -> Failed:
    return error.failure("read the output", "execute", HoldCode.TRANSFER_OUTPUT_ERROR)
