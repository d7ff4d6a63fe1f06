"""A sweep's folder: whose it is, and the files in it."""

import itertools
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from fastgd._core.archive import FORMAT
from fastgd._core.files import check_folder, replacing
from fastgd.sweeps import replay, saving
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.results import SweepResult
from fastgd.sweeps.store import SIGNATURE, Damaged, RunStore
from fastgd.tables import write_csv
from fastgd.tables.model import MODEL_FILE, load

STORE_FILE, RESULTS_FILE, REPORT_FILE = "runs.sqlite", "results.npz", "report.html"
# What we write, and what each file of ours has near its start.
_SIGNATURES = {
    REPORT_FILE: b"fastgd</title>",
    "runs.csv": b"optimizer,lr,size,seed,stage,",
    "summary.csv": b"optimizer,size,lr,test_score,",
    MODEL_FILE: b'{"fastgd": ',
    RESULTS_FILE: b'{"fastgd": "sweep"',
    STORE_FILE: SIGNATURE,
}
_DRAFTS = f".{'[0-9a-f]' * 8}.draft"
_DEFAULT_PARENT = Path("fastgd-results")


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    return _SIGNATURES[path.name] in start or (path.name == STORE_FILE and not start)


def check_replaceable(path: Path) -> None:
    """We replace only what we wrote."""
    if path.exists() and not _is_ours(path):
        raise ValueError(
            f"{path.parent} already has a {path.name} that no sweep wrote; move it, or choose another folder"
        )


def check_files(folder: Path, plan: SweepPlan) -> None:
    present, file = [folder / name for name in _SIGNATURES if (folder / name).exists()], plan.problem.file
    for path in present:
        if file is not None and file.exists() and path.samefile(file):
            raise ValueError(f"the results would replace the input, {file}; choose another folder")
        check_replaceable(path)
    if present and not {STORE_FILE, RESULTS_FILE} & {path.name for path in present}:
        raise ValueError(
            f"{folder} already has a {present[0].name}, but no sweep; move it, or choose another folder"
        )


def obstacle_to_resuming(folder: Path, plan: SweepPlan) -> str | None:
    """Why this sweep can't go on from what the folder holds."""
    store, other = RunStore(folder / STORE_FILE), f"{folder} holds a sweep with other data or settings"
    try:
        if (stored := store.stored()) is None:
            return other if (folder / RESULTS_FILE).exists() else None
        if stored.format > FORMAT:
            return f"{store.path} has format {stored.format}, but this fastgd reads up to {FORMAT}"
        if stored.format == 1:
            return None if replay.replays_format_1(plan, store.read_format_1()) else other
        if stored.fingerprint != plan.fingerprint:
            return f"{other}, or from a version of fastgd that trains differently"
        if lacking := [name for name, _ in stored.optimizers.items() - replay.sources(plan).items()]:
            return f"{other}: it has the optimizer {min(lacking)}, which this one lacks or changes"
        return None if replay.replays(plan, store.read()) else f"{other}: your code now gives other runs"
    except Damaged as error:
        return str(error)


def default_folder(plan: SweepPlan) -> Path:
    """The first of NAME, NAME-2, ... that is free, or whose sweep this one goes on from."""
    name = re.sub(r"[^\w-]+", "-", Path(plan.problem.name).stem).strip("-") or "sweep"
    for number in itertools.count(1):
        folder = _DEFAULT_PARENT / (name if number == 1 else f"{name}-{number}")
        with suppress(ValueError):
            check_folder("out", folder)
            check_files(folder, plan)
            if obstacle_to_resuming(folder, plan) is None and not _is_finished_format_1(folder):
                break
    return folder


def _is_finished_format_1(folder: Path) -> bool:
    stored = RunStore(folder / STORE_FILE).stored()
    return stored is not None and stored.format == 1 and (folder / RESULTS_FILE).exists()


def _clear(folder: Path) -> None:
    with ExitStack() as stack:
        with suppress(Damaged):  # wait for a sweep that is writing its results
            stack.enter_context(RunStore(folder / STORE_FILE).locked())
        for name in _SIGNATURES.keys() - {STORE_FILE}:
            (folder / name).unlink(missing_ok=True)
    # The store goes last: while any other file is left, it still says whose that file is.
    for name in (f"{STORE_FILE}-journal", STORE_FILE):
        (folder / name).unlink(missing_ok=True)


def open_store(folder: Path, plan: SweepPlan, overwrite: bool) -> RunStore:
    check_folder("out", folder)
    check_files(folder, plan)
    store, obstacle = RunStore(folder / STORE_FILE), obstacle_to_resuming(folder, plan)
    if obstacle and not overwrite:
        raise ValueError(
            f"{obstacle}; choose another folder, or replace it with --overwrite (overwrite=True)"
        )
    # This very sweep, cut short, goes on: people repeat a command as they typed it.
    if overwrite and (obstacle or ((stored := store.stored()) and stored.finished)):
        _clear(folder)
    folder.mkdir(parents=True, exist_ok=True)
    store.begin(plan.fingerprint, replay.sources(plan))
    with store.owned():
        for draft in folder.glob(_DRAFTS):  # left by a process that was killed as it wrote
            draft.unlink(missing_ok=True)
    return store


def write_results(sweep: SweepResult, store: RunStore) -> None:
    """The tables, the model, and all that it takes to draw the report."""
    folder, model, _ = store.path.parent, sweep.model, sweep.speedups  # slow work stays outside the lock
    with store.finishing():
        for name in _SIGNATURES:
            check_replaceable(folder / name)
        for name in (REPORT_FILE, MODEL_FILE):  # they would tell of fewer optimizers
            (folder / name).unlink(missing_ok=True)
        for name, table in (("runs.csv", sweep.runs), ("summary.csv", sweep.summary)):
            with replacing(folder / name) as draft:
                write_csv(table, draft)
        if model is not None:
            model.save(folder / MODEL_FILE)
        saving.write(sweep, folder / RESULTS_FILE)


def write_report(draw: Callable[[Path], Path], store: RunStore) -> Path:
    """``draw`` writes the page where it is told to."""
    path = store.path.with_name(REPORT_FILE)
    with store.owned():
        check_replaceable(path)
        return draw(path)


def read_results(folder: Path) -> SweepResult:
    """A finished sweep, without its data."""
    if not (folder / RESULTS_FILE).exists():
        if (folder / STORE_FILE).exists():
            raise ValueError(f"the sweep in {folder} is not finished; run the same sweep command again")
        raise ValueError(f"{folder} holds no sweep")
    model = None
    with suppress(ValueError):  # the rest is of use without one; `load` says why it is missing
        model = load(folder)
    return saving.read(folder / RESULTS_FILE, model)
