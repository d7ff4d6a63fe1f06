"""A sweep's folder: locking it, checking that it is safe to write there, and writing the results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from fastgd._core.archive import FORMAT, MODEL_FILE
from fastgd._core.files import check_folder, replacing
from fastgd._core.spreadsheets import write_csv
from fastgd.sweeps import replay, saving
from fastgd.sweeps.arguments import numbered_names, slug
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.results import SweepResult
from fastgd.sweeps.store import SIGNATURE, DamagedStore, RunStore

T = TypeVar("T")
Draw = Callable[[], Callable[[], bytes]]  # starts a report, and returns a function that waits for its bytes

STORE_FILE, RESULTS_FILE, REPORT_FILE = "runs.sqlite", "results.npz", "report.html"
# The files that a sweep writes, each with bytes near its start that identify it as ours.
_SIGNATURES = {
    REPORT_FILE: b"fastgd</title>",
    "runs.csv": b"optimizer,lr,size,seed,stage,",
    "summary.csv": b"optimizer,size,lr,test_score,",
    MODEL_FILE: b'{"fastgd": ',
    RESULTS_FILE: b'{"fastgd": "sweep"',
    STORE_FILE: SIGNATURE,
}
_DRAFTS = f".{'[0-9a-f]' * 8}.draft"
_LOCK_FILE = ".fastgd-lock"
_DEFAULT_PARENT = Path("fastgd-results")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other sweeps out of it. The lock ends with the block, or with the process."""
    check_folder("out", folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise ValueError(
            f"another sweep is running in {folder}; wait until it ends, or choose another folder"
        ) from None
    with lock:
        yield


@contextmanager
def first_available(name: str, attempt: Callable[[Path], AbstractContextManager[T]]) -> Iterator[T]:
    """Enter ``attempt`` on the first of the folders NAME, NAME-2, ... for which it raises no ValueError."""
    with ExitStack() as stack:
        for candidate in numbered_names(name, "-"):
            with suppress(ValueError):
                opened = stack.enter_context(attempt(_DEFAULT_PARENT / candidate))
                break
        yield opened


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    return _SIGNATURES[path.name] in start or (path.name == STORE_FILE and not start)


def check_replaceable(path: Path) -> None:
    """Refuse to replace a file that no sweep wrote."""
    if path.exists() and not _is_ours(path):
        raise ValueError(
            f"{path.parent} already has a {path.name} that no sweep wrote; move it, or choose another folder"
        )


def check_not_input(path: Path, inputs: Sequence[Path]) -> None:
    if any(each.exists() and path.samefile(each) for each in inputs):
        raise ValueError(f"the results would replace the input, {path}; choose another folder")


def _check_files(folder: Path, inputs: Sequence[Path]) -> None:
    present = [folder / name for name in _SIGNATURES if (folder / name).exists()]
    for path in present:
        check_not_input(path, inputs)
        check_replaceable(path)
    if present and not {STORE_FILE, RESULTS_FILE} & {path.name for path in present}:
        raise ValueError(
            f"{folder} already has a {present[0].name}, but no sweep; move it, or choose another folder"
        )


def finished_optimizers(folder: Path) -> set[str]:
    """The optimizers in the folder's results, or none if the results are missing or damaged."""
    with suppress(ValueError, FileNotFoundError):
        return set(saving.read(folder / RESULTS_FILE, None)[0].setup.optimizers)
    return set()


def _obstacle_to_resuming(folder: Path, plan: SweepPlan) -> str | None:
    """The reason why this sweep can't resume from the folder's runs, or None if it can."""
    store, other = RunStore(folder / STORE_FILE), f"{folder} holds a sweep with other data or settings"
    try:
        if (stored := store.stored()) is None:
            return other if (folder / RESULTS_FILE).exists() else None
        if stored.format > FORMAT:
            return f"{store.path} has format {stored.format}, but this fastgd reads up to {FORMAT}"
        if stored.fingerprint != plan.fingerprint:
            return f"{other}, or from a version of fastgd that trains differently"
        sources = replay.sources(plan)
        changed = {name for name in sources if stored.optimizers.get(name, sources[name]) != sources[name]}
        if lost := changed | (finished_optimizers(folder) - sources.keys()):
            return f"{other}: it has the optimizer {min(lost)}, which this one lacks or changes"
        replays = replay.replays(plan, store.read(plan.optimizers))
        return None if replays else f"{other}: your code no longer reproduces the stored runs"
    except DamagedStore as error:
        return str(error)


def refusal(obstacle: str) -> ValueError:
    return ValueError(f"{obstacle}; choose another folder, or replace it with --overwrite (overwrite=True)")


def check(folder: Path, plan: SweepPlan, overwrite: bool, inputs: Sequence[Path]) -> bool:
    """Raise unless the sweep may use this locked folder. Returns whether it must be cleared first."""
    _check_files(folder, inputs)
    if obstacle := _obstacle_to_resuming(folder, plan):
        if not overwrite:
            raise refusal(obstacle)
        return True
    # An unfinished copy of this sweep resumes even with overwrite, since people repeat a command as typed.
    stored = RunStore(folder / STORE_FILE).stored() if overwrite else None
    return stored is not None and finished_optimizers(folder) == stored.optimizers.keys()


def begin(folder: Path, plan: SweepPlan, clear: bool) -> RunStore:
    """Open the run store in a folder that is locked and checked, after deleting its results if ``clear``."""
    # Delete the store last, so that if this is interrupted, it still identifies the files that are left.
    for name in [*(_SIGNATURES.keys() - {STORE_FILE}), f"{STORE_FILE}-journal", STORE_FILE] if clear else []:
        (folder / name).unlink(missing_ok=True)
    for draft in folder.glob(_DRAFTS):  # left by a process that was killed as it wrote
        draft.unlink()
    store = RunStore(folder / STORE_FILE)
    store.begin(plan.fingerprint, replay.sources(plan))
    return store


@contextmanager
def opened(
    folder: Path | None, plan: SweepPlan, overwrite: bool = False, inputs: Sequence[Path] = ()
) -> Iterator[RunStore]:
    """Lock the folder and open its run store. The default folder is named after the problem.

    ``inputs`` are files that must not be replaced.
    """
    if folder is None:
        name = slug(Path(plan.problem.name).stem) or "sweep"
        with first_available(name, lambda folder: opened(folder, plan, False, inputs)) as store:
            yield store
    else:
        with locked(folder):
            yield begin(folder, plan, check(folder, plan, overwrite, inputs))


def write_results(
    sweep: SweepResult, folder: Path, model: Any, extra: Mapping[str, Any], draw: Draw | None = None
) -> None:
    """Write the tables, the model and, with ``draw``, the report. ``extra`` goes to ``saving.write``."""
    for name in _SIGNATURES:
        check_replaceable(folder / name)
    # No file is replaced until all are written, so a full disk leaves the earlier results whole.
    with ExitStack() as drafts:
        saving.write(sweep, drafts.enter_context(replacing(folder / RESULTS_FILE)), extra)
        page = draw and draw()
        for name, table in (("runs.csv", sweep.runs), ("summary.csv", sweep.summary)):
            write_csv(table, drafts.enter_context(replacing(folder / name)))
        if model:
            model.save(drafts.enter_context(replacing(folder / MODEL_FILE)))
        if page:
            drafts.enter_context(replacing(folder / REPORT_FILE)).write_bytes(page())
        for name, written in ((MODEL_FILE, model), (REPORT_FILE, page)):
            if not written:  # an earlier file may be from a sweep with fewer optimizers
                (folder / name).unlink(missing_ok=True)


def results_file(folder: Path) -> Path:
    """The path of a finished sweep's results."""
    if not (folder / RESULTS_FILE).exists():
        if (folder / STORE_FILE).exists():
            raise ValueError(f"the sweep in {folder} is not finished; run the same sweep command again")
        raise ValueError(f"{folder} holds no sweep")
    return folder / RESULTS_FILE
