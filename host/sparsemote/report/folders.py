"""The folder that a command writes to.

A command holds its folder while it works, so no two mix their files. A new folder is made, and if need be numbered,
only when there is something to write, so a command that dies before then leaves nothing. A file is replaced only if the
manifest says that the same command wrote it, and it has not changed since.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypeVar

from sparsemote.errors import InputError
from sparsemote.locks import LOCK_FILE, abandoned, locked
from sparsemote.report.files import Content, encoded, write_files, writing_to
from sparsemote.report.manifest import (
    MANIFEST,
    Entry,
    entry,
    holds_results,
    is_intact,
    manifest_text,
    read_manifest,
    seal,
)

RESULTS = "results"
SCENARIOS = "scenarios"  # within a sweep's folder
_DRAFTS = ".sparsemote-drafts"
_Held = TypeVar("_Held")


class _InUseError(InputError):
    """Another command holds the folder."""


class Folder:
    """One that this command holds, or that `make` will make and hold. Until then its path is only a proposal."""

    def __init__(self, path: Path, command: str, make: Callable[[], Path] | None = None) -> None:
        self.path = path
        self._command, self._make = command, make

    def make(self) -> None:
        if self._make:
            self.path, self._make = self._make(), None

    def check(self, names: Collection[str], overwrite: bool, sources: Iterable[Path] = ()) -> None:
        """Refuse a folder that cannot take these files, before any work is done in vain.

        Even with `overwrite`, the `sources` that are being read are not replaced.
        """
        if self._make:
            return
        taken = {self.path.resolve(), *((self.path / name).resolve() for name in (*names, *self.tables()))}
        if spoilt := [source for source in sources if source.resolve() in taken]:
            raise InputError(f"the files in {self.path} would spoil your own {spoilt[0]}: choose another folder")
        with writing_to(self.path):
            if not overwrite:
                _require_empty(self.path)
            self._refuse(self._in_the_way(names))

    def check_files(self, files: Mapping[str, bytes]) -> set[str]:
        """Refuse files that cannot be written. Returns the names of those that somebody else has put there already."""
        with writing_to(self.path):
            blocked = [] if self._make else self._in_the_way(files)
            self._refuse([name for name in blocked if not _holds(self.path / name, files[name])])
        return set(blocked)

    def own(self) -> set[str]:
        """The files that this command wrote, and that are as it left them."""
        if self._make:
            return set()
        with writing_to(self.path):
            listed = [listed for listed in read_manifest(self.path) if listed.command == self._command]
            return {each.name for each in listed if is_intact(self.path, each)}

    def tables(self) -> list[str]:
        """Those that this command wrote. Which ones it writes depends on the quantities."""
        return [name for name in self.own() if name.endswith(".csv") and "/" not in name]

    def write(self, files: Mapping[str, Content], outdated: Iterable[str] = (), private: bool = False) -> None:
        """Also removes those of its own files that are `outdated`. Only the owner can read `private` files.

        Nothing is moved into place until all is written, so a failure leaves earlier files as they were. While they
        are moved the manifest lists both the old and the new, so that after a kill either can be replaced.
        """
        data = {name: seal(name, encoded(content)) for name, content in files.items()}
        self.make()
        drafts = self.path / _DRAFTS
        with writing_to(self.path), ExitStack() as stack:
            stack.callback(shutil.rmtree, drafts, ignore_errors=True)
            write_files(drafts, data, private)
            blocked = self.check_files(data)
            new = {entry(self._command, name, data[name]) for name in data.keys() - blocked}
            gone, old = self.own().intersection(outdated) - data.keys(), read_manifest(self.path)
            self._list(old | new, private)
            for name in gone:
                self._remove(name)
            for name in sorted(data.keys() - blocked):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (drafts / name).replace(self.path / name)
            ended = gone | {each.name for each in new}
            self._list({each for each in old if each.name not in ended} | new, private)

    def _list(self, entries: set[Entry], private: bool) -> None:
        write_files(self.path / _DRAFTS, {MANIFEST: manifest_text(entries)}, private)
        (self.path / _DRAFTS / MANIFEST).replace(self.path / MANIFEST)

    def _in_the_way(self, names: Iterable[str]) -> list[str]:
        present = [name for name in names if os.path.lexists(self.path / name)]
        own = self.own() if present else set()
        return [name for name in present if name not in own]

    def _refuse(self, names: list[str]) -> None:
        if not names:
            return
        listed = [each for each in read_manifest(self.path) if each.name == names[0]]
        why = f"which is not as `{self._command}` wrote it"
        if listed and is_intact(self.path, listed[0]):
            why = f"which `{listed[0].command}` wrote"
        more = f" The same goes for {', '.join(names[1:9])}{' and more' if names[9:] else ''}." if names[1:] else ""
        raise InputError(
            f"the files in {self.path} would spoil your own {self.path / names[0]}, {why}: "
            f"move it away, or choose another folder.{more}"
        )

    def _remove(self, name: str) -> None:
        (self.path / name).unlink()
        for inner in Path(name).parents[:-1]:
            if any((self.path / inner).iterdir()):
                break
            (self.path / inner).rmdir()


Out = str | Path | Folder


@contextmanager
def hold(path: Path, command: str) -> Iterator[Folder]:
    """From now on. It is made if it is absent, and goes again if it stays empty."""
    with ExitStack() as stack:
        with writing_to(path):
            try:
                stack.enter_context(locked(path))
            except BlockingIOError:
                raise _InUseError(
                    f"another command is at work in {path}: let it end, or choose another folder"
                ) from None
        _clear_drafts(path)
        yield Folder(path, command)


def reserve(out: Out, command: str) -> AbstractContextManager[Folder]:
    """Holds a folder that exists, and puts off making one that does not. What the caller has reserved is passed on."""
    if isinstance(out, Folder):
        return nullcontext(out)
    if os.path.lexists(out):
        return hold(Path(out), command)
    return _later(Path(out), command, _hold_unwritten(Path(out), command))


@contextmanager
def claim(
    out: Out | None, command: str, names: Collection[str], overwrite: bool, sources: Iterable[Path] = ()
) -> Iterator[Folder | None]:
    """`reserve` and `Folder.check`, if there is a folder to write to."""
    if out is None:
        yield None
        return
    with reserve(out, command) as folder:
        folder.check(names, overwrite, sources)
        yield folder


def given_or_new(out: Path | None, command: str, name: str, parent: Path = Path()) -> AbstractContextManager[Folder]:
    """Reserves `out`, or without one the first of results/NAME, NAME-2 and so on that is free when it is written."""
    if out:
        return reserve(out, command)
    path = parent / RESULTS / (name.strip(".") or command)  # a folder that is run again may be given as . or ..
    return _later(path, command, first_free(path, partial(_hold_empty, command=command)))


@contextmanager
def _later(path: Path, command: str, holding: AbstractContextManager[Folder]) -> Iterator[Folder]:
    """Only tries now whether it could be made, so that no work is done in vain."""
    with writing_to(path):
        tempfile.TemporaryFile(dir=next(filter(os.path.lexists, path.parents))).close()
    with ExitStack() as stack:
        yield Folder(path, command, lambda: stack.enter_context(holding).path)


@contextmanager
def _hold_unwritten(path: Path, command: str) -> Iterator[Folder]:
    with hold(path, command) as folder:
        if (path / MANIFEST).exists():
            raise InputError(f"another command has written to {path} while this one worked: choose another folder")
        yield folder


@contextmanager
def _hold_empty(path: Path, command: str) -> Iterator[Folder]:
    _require_empty(path)  # before the lock too, which a finished folder need not feel
    with hold(path, command) as folder:
        _require_empty(path)
        yield folder


@contextmanager
def first_free(out: Path, take: Callable[[Path], AbstractContextManager[_Held]]) -> Iterator[_Held]:
    """What `take` gives for the first of OUT, OUT-2 and so on that it does not refuse."""
    for left in abandoned(out.parent, "*"):
        _clear_drafts(left)
    with ExitStack() as stack:
        for number in count(1):
            path = out if number == 1 else Path(f"{out}-{number}")
            try:
                held = stack.enter_context(take(path))
                break
            except _InUseError:
                continue  # even if that command has just failed, and removed the folder
            except InputError:
                if not os.path.lexists(path):
                    raise
        yield held


def results_around(folder: Path) -> Path | None:
    """The outermost folder of results that this is, or is in as a command would have put it there."""
    folder = folder.resolve()
    place = folder.parent if folder.name in (RESULTS, SCENARIOS) and not holds_results(folder) else folder
    if place == place.parent or not holds_results(place):
        return None
    return results_around(place.parent) or place


def _clear_drafts(folder: Path) -> None:
    """Those of a command that was killed, and its manifest if no file had followed it."""
    shutil.rmtree(folder / _DRAFTS, ignore_errors=True)
    with suppress(OSError):
        if set(os.listdir(folder)) == {LOCK_FILE, MANIFEST}:
            (folder / MANIFEST).unlink()


def _require_empty(folder: Path) -> None:
    with writing_to(folder):
        present = sorted(set(os.listdir(folder)) - {LOCK_FILE, _DRAFTS, MANIFEST}) if folder.exists() else []
    if present:
        raise InputError(f"{folder} already holds {present[0]}: choose another folder, or pass --overwrite")


def _holds(path: Path, data: bytes) -> bool:
    """Such a file needs no replacing, and stays its owner's."""
    return path.is_file() and path.read_bytes() == data
