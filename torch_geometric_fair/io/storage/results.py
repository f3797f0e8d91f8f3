"""What a job may do to its folder of results."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from torch_geometric_fair.io.storage import manifest, scratch
from torch_geometric_fair.io.storage.manifest import (
    FACTS,
    MANIFEST,
    MODEL,
    PRIVATE,
    REPORT,
    UNKNOWN,
)
from torch_geometric_fair.io.storage.private import companions
from torch_geometric_fair.utils.errors import InputError

RESULTS = (
    *REPORT,
    *MODEL,
    PRIVATE,
    FACTS,
    "item_embeddings.npz",
    "embeddings.txt",
    "item_embeddings.txt",
    "filter.safetensors",
    "recommendations.csv",
    "predictions.csv",
)
_LOCK = ".pyg-fair.lock"


class ResultGuard:
    """Keeps a command's inputs safe, and lets it remove only what the same command wrote."""

    def __init__(self, command: str, out: Path, say: Callable[[str], object]) -> None:
        self._command = command
        self.out = out
        self._say = say
        self._inputs: list[Path] = []
        self._planned: list[str] = []

    def expect(self, inputs: Iterable[Path], results: Iterable[str]) -> None:
        """Refuses now what would otherwise be refused after the work."""
        self._inputs += inputs
        self._planned += results
        self._check(self.out, self._planned)

    def clear_dead_runs(self, folder: Path) -> None:
        for dead in scratch.dead_scratch_folders(folder):
            if not any(_real(path).is_relative_to(_real(dead)) for path in self._inputs):
                scratch.remove_scratch_folder(dead)

    def make_way(self, stage: Path, folder: Path) -> None:
        """Call this just before the files of ``stage`` move into ``folder``."""
        files = (path for path in sorted(stage.rglob("*")) if path.is_file())
        names = [path.relative_to(stage).as_posix() for path in files]
        self._check(folder, names)
        self._retire_earlier_files(stage, folder, names)

    def _check(self, folder: Path, names: list[str]) -> None:
        for target in (folder / name for name in names):
            if (source := self._input_at(target)) is not None:
                raise InputError(
                    f"the result {target} would overwrite the input {source}; choose another --out"
                )
            if target.is_dir():
                raise InputError(f"the result {target} is a folder's name; choose another --out")
            if not (nearest := next(p for p in target.parents if p.exists())).is_dir():
                raise InputError(f"{nearest} is a file, and not a folder; choose another --out")
        for command, files in _runs_in(folder).items():
            if command not in (self._command, UNKNOWN) and (shared := _clash(files, names)):
                raise InputError(
                    f"{folder / shared[0]} is a result of `pyg-fair {command}`, which this command "
                    "would overwrite; choose another --out"
                )

    def _input_at(self, path: Path) -> Path | None:
        return next((source for source in self._inputs if _is_same(source, path)), None)

    def _retire_earlier_files(self, stage: Path, folder: Path, names: list[str]) -> None:
        """Whatever is in the way, and is not proved to be this command's, is moved aside."""
        runs = _runs_in(folder)
        own = self._unedited(folder, runs.get(self._command, {}))
        stale = [name for name in own if name not in names and REPORT[0] in names]
        in_the_way = [*names]
        for model in (Path(name) for name in names if name.endswith(MODEL[1])):
            in_the_way += (path.as_posix() for path in companions(model))
        if _clash(runs.get(UNKNOWN, {}), names):  # that run moves whole, so that it still loads
            in_the_way += self._unedited(folder, runs[UNKNOWN])
        foreign = [
            name
            for name in dict.fromkeys(in_the_way)
            if name not in own and os.path.lexists(folder / name)
            if not self._input_at(folder / name)
        ]

        gone = {*names, *stale, *foreign}
        runs = {c: {n: files[n] for n in files if n not in gone} for c, files in runs.items()}
        written: manifest.Files = {name: manifest.checksum(stage / name) for name in names}
        runs[self._command] = runs.get(self._command, {}) | written
        manifest.write_manifest(stage, runs)  # first, since a full disk must cost nothing
        if foreign:
            self._take_away(folder, foreign, tempfile.mkdtemp(prefix="earlier-run-", dir=folder))
        if stale:
            self._take_away(folder, stale, None)
        for name in RESULTS:
            if name not in names and (folder / name).exists() and not self._input_at(folder / name):
                self._say(f"{folder / name} is not from this run, and was left alone.")

    def _unedited(self, folder: Path, files: manifest.Files) -> list[str]:
        return [
            name
            for name, recorded in files.items()
            if not self._input_at(folder / name)
            if recorded is None or recorded == manifest.checksum(folder / name)
        ]

    def _take_away(self, folder: Path, names: list[str], aside: str | None) -> None:
        for name in names:
            if aside is None:
                (folder / name).unlink()
            else:
                Path(aside, name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).rename(Path(aside, name))
            if (parent := (folder / name).parent) != folder:
                with suppress(OSError):  # it still holds a ledger, say
                    parent.rmdir()
        fate = f"Moved to {aside}" if aside else f"Removed from {folder}, as an earlier run's"
        self._say(f"{fate}: {', '.join(names)}.")


def _runs_in(folder: Path) -> dict[str, manifest.Files]:
    return {
        command: {name: files[name] for name in files if _is_plain_file(folder, name)}
        for command, files in manifest.earlier_runs(folder).items()
    }


def _clash(files: manifest.Files, names: list[str]) -> list[str]:
    """Every command writes a report, so an earlier one is only moved aside."""
    return [name for name in names if name in files and name not in REPORT]


@contextmanager
def guarding(
    command: str,
    out: Path,
    inputs: Iterable[Path],
    results: Iterable[str],
    say: Callable[[str], object],
) -> Iterator[ResultGuard]:
    """Within the block, no other run can start in ``out``."""
    guard = ResultGuard(command, out, say)
    guard.expect(inputs, (MANIFEST, _LOCK, *results))
    with _alone_in(out):
        yield guard


@contextmanager
def _alone_in(out: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however it ends."""
    is_new, lock = not out.exists(), FileLock(out / _LOCK, timeout=0)
    out.mkdir(parents=True, exist_ok=True)
    try:
        with suppress(NotImplementedError):  # the file system has no locks
            lock.acquire()
    except Timeout as error:
        raise InputError(
            f"another run is writing to {out}; wait for it, or choose another --out"
        ) from error
    try:
        yield
    finally:
        with suppress(OSError):
            (out / _LOCK).unlink()  # while it is held, so that it is nobody else's yet
        lock.release()
        with suppress(OSError):
            if is_new:
                out.rmdir()  # if the run wrote nothing


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike resolve(), it bears a loop of links


def _is_same(first: Path, second: Path) -> bool:
    try:
        return _real(first).samefile(_real(second))
    except OSError:  # such as a ledger that its first charge will make
        return _real(first) == _real(second)


def _is_plain_file(folder: Path, name: str) -> bool:
    """A link, or a name that leads out of the folder, is nothing that a command wrote."""
    path = _real(folder) / name
    return os.path.isfile(path) and _real(path) == path and path.is_relative_to(_real(folder))
