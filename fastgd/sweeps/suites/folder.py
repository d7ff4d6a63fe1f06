"""A suite's folder: a sweep's folder for each problem, and the files of the ranking."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from fastgd._core.files import replacing
from fastgd._core.spreadsheets import write_csv
from fastgd.sweeps import folder as of_sweep
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.store import RunStore
from fastgd.sweeps.suites.latex import ranking_table
from fastgd.sweeps.suites.plan import subfolders
from fastgd.sweeps.suites.results import SuiteResult

FIGURES = ("scores.pdf", "grid.pdf", "profiles.pdf")
_DRAWN = (of_sweep.REPORT_FILE, *FIGURES)
_FILES = ("ranking.csv", "ranking.tex", "grid.csv", *_DRAWN)
# This file marks those files as written by a suite, and lists its problems and optimizers.
_MARK = ".fastgd-suite"


def _contents(plans: Mapping[str, SweepPlan]) -> dict[str, Any]:
    optimizers = sorted({name for plan in plans.values() for name in plan.optimizers})
    return {"problem": list(plans), "optimizer": optimizers, "baseline": next(iter(plans.values())).baseline}


def _mark(folder: Path, contents: Mapping[str, Any]) -> None:
    with replacing(folder / _MARK) as draft:
        draft.write_text(json.dumps(contents), encoding="utf-8")


def _obstacle(folder: Path, plans: Mapping[str, SweepPlan]) -> str | None:
    """What would be lost if this suite replaced the one in the folder, or None if nothing would."""
    try:
        marked = json.loads((folder / _MARK).read_text(encoding="utf-8"))
    except FileNotFoundError:
        return None
    except ValueError:
        return f"{folder} holds a suite from a version of fastgd that trains differently"
    own, other = _contents(plans), f"{folder} holds another suite"
    for kind in ("problem", "optimizer"):
        if lost := set(marked[kind]) - set(own[kind]):
            return f"{other}: it has the {kind} {min(lost)}, which this one lacks"
    is_switched = own["baseline"] != marked["baseline"] and own["baseline"] in marked["optimizer"]
    return f"{other}: its baseline is {marked['baseline']}" if is_switched else None


def _check(folder: Path, plans: Mapping[str, SweepPlan], overwrite: bool, inputs: Sequence[Path]) -> None:
    for path in filter(Path.exists, (folder / name for name in _FILES)):
        of_sweep.check_not_input(path, inputs)
        if not (folder / _MARK).exists():
            raise ValueError(
                f"{folder} already has a {path.name} that no suite wrote; move it, or choose another folder"
            )
    if not overwrite and (obstacle := _obstacle(folder, plans)):
        raise of_sweep.refusal(obstacle)


@contextmanager
def opened(
    folder: Path | None, plans: Mapping[str, SweepPlan], overwrite: bool, inputs: Sequence[Path]
) -> Iterator[tuple[Path, dict[str, RunStore]]]:
    """Lock the folder, and yield it with each problem's run store."""
    if folder is None:
        with of_sweep.first_available("suite", lambda folder: opened(folder, plans, False, inputs)) as found:
            yield found
        return
    with ExitStack() as locks:
        locks.enter_context(of_sweep.locked(folder))
        _check(folder, plans, overwrite, inputs)
        # All are checked before any is changed, so that a refusal leaves every store as it was.
        paths, clear = {name: folder / subfolder for name, subfolder in subfolders(plans).items()}, {}
        for name, path in paths.items():
            locks.enter_context(of_sweep.locked(path))
            clear[name] = of_sweep.check(path, plans[name], overwrite, inputs)
        if not (folder / _MARK).exists():
            _mark(folder, _contents(plans) | {"optimizer": []})
        yield folder, {name: of_sweep.begin(path, plans[name], clear[name]) for name, path in paths.items()}
        _mark(folder, _contents(plans))  # last, so that the earlier suite can resume if this one fails


def write_tables(suite: SuiteResult, folder: Path) -> None:
    with ExitStack() as drafts:
        for name, table in (("ranking.csv", suite.both_rankings), ("grid.csv", suite.grid)):
            write_csv(table, drafts.enter_context(replacing(folder / name)))
        draft = drafts.enter_context(replacing(folder / "ranking.tex"))
        draft.write_text(ranking_table(suite), encoding="utf-8")
        for name in _DRAWN:  # they would show an earlier ranking
            (folder / name).unlink(missing_ok=True)


def current_reports(suite: SuiteResult, stores: Mapping[str, RunStore]) -> dict[str, Path]:
    """The path of each problem's own report, if it exists and covers the suite's current optimizers."""
    return {
        name: page
        for name, store in stores.items()
        if (page := store.path.with_name(of_sweep.REPORT_FILE)).exists()
        and of_sweep.finished_optimizers(page.parent) == set(suite.sweeps[name].setup.optimizers)
    }
