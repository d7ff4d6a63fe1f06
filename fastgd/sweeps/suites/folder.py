"""A suite's folder: a sweep's folder for each problem, and the files of the ranking."""

import itertools
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from fastgd._core.files import check_folder, replacing
from fastgd.sweeps import folder as of_sweep
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.store import RunStore
from fastgd.sweeps.suites.latex import ranking_table
from fastgd.sweeps.suites.plan import subfolders
from fastgd.sweeps.suites.results import SuiteResult
from fastgd.tables import write_csv

FIGURES = ("scores.pdf", "grid.pdf", "profiles.pdf")
_DRAWN = (of_sweep.REPORT_FILE, *FIGURES)
_FILES = ("ranking.csv", "ranking.tex", "grid.csv", *_DRAWN)
_MARK = ".fastgd-suite"  # says that any of those files in its folder are ours to replace


def _check(folder: Path, plans: Mapping[str, SweepPlan], overwrite: bool) -> None:
    """All before anything is changed, so that a refusal leaves every problem's store as it was."""
    check_folder("out", folder)
    inputs = [plan.problem.file for plan in plans.values() if plan.problem.file]
    for path in filter(Path.exists, (folder / name for name in _FILES)):
        if any(file.exists() and path.samefile(file) for file in inputs):
            raise ValueError(f"the results would replace the input, {path}; choose another folder")
        if not (folder / _MARK).exists():
            raise ValueError(
                f"{folder} already has a {path.name} that no suite wrote; move it, or choose another folder"
            )
    for name, subfolder in subfolders(plans).items():
        check_folder("out", folder / subfolder)
        of_sweep.check_files(folder / subfolder, plans[name])
        if not overwrite and (obstacle := of_sweep.obstacle_to_resuming(folder / subfolder, plans[name])):
            raise ValueError(
                f"{obstacle}; choose another folder, or replace it with --overwrite (overwrite=True)"
            )


def default_folder(plans: Mapping[str, SweepPlan]) -> Path:
    """The first of suite, suite-2, ... that is free, or whose problems are all among these and go on."""
    own = set(subfolders(plans).values())
    for number in itertools.count(1):
        folder = Path("fastgd-results", "suite" if number == 1 else f"suite-{number}")
        with suppress(ValueError):
            if {store.parent.name for store in folder.glob(f"*/{of_sweep.STORE_FILE}")} <= own:
                _check(folder, plans, overwrite=False)
                break
    return folder


def open_stores(folder: Path, plans: Mapping[str, SweepPlan], overwrite: bool) -> dict[str, RunStore]:
    _check(folder, plans, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    return {
        name: of_sweep.open_store(folder / subfolder, plans[name], overwrite)
        for name, subfolder in subfolders(plans).items()
    }


def write_tables(suite: SuiteResult, folder: Path) -> None:
    for name in _DRAWN:  # they would tell of another ranking
        (folder / name).unlink(missing_ok=True)
    for name, table in (("ranking.csv", suite.both_rankings), ("grid.csv", suite.grid)):
        with replacing(folder / name) as draft:
            write_csv(table, draft)
    with replacing(folder / "ranking.tex") as draft:
        draft.write_text(ranking_table(suite), encoding="utf-8")


def current_reports(stores: Mapping[str, RunStore]) -> dict[str, Path]:
    """Of the problems that have one which tells of all their runs."""
    return {
        name: page
        for name, store in stores.items()
        if (page := store.path.with_name(of_sweep.REPORT_FILE)).exists()
        and (stored := store.stored())
        and stored.finished
    }
