"""How a sweep was run and how to read it, in words that fit this sweep."""

from fastgd.plot._sweeps import loss_name
from fastgd.sweeps.analysis import TARGET_SHARE, TARGET_SHARE_OF_KNOWN, WORKING_SHARE
from fastgd.sweeps.results import Setup, SweepResult
from fastgd.sweeps.verdict import listed


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def has_intervals(setup: Setup) -> bool:
    return bool(setup.split) or not setup.deterministic


def draw_name(setup: Setup) -> str:
    """What a seed picks."""
    return "start" if setup.metric.of_function else "seed"


def coverage(setup: Setup) -> str:
    """What variation the intervals cover."""
    fresh = counted(setup.fresh_seeds, f"fresh {draw_name(setup)}")
    if not has_intervals(setup):
        return "There are no intervals: every run repeats exactly, and nothing is held out."
    if not setup.split:
        return f"The 95% intervals cover only the variation between {fresh}."
    rows = f"the choice of the {setup.split[2]:,} test rows"
    if setup.deterministic:
        return f"The 95% intervals cover only {rows}, since every seed gives the same run."
    return (
        f"The 95% intervals cover the variation between {fresh} and {rows}, but not the choice of training "
        "rows. On a small table the test rows matter more than the seed."
    )


def _tied(setup: Setup) -> str:
    if not has_intervals(setup):
        return "The same score as the leader, up to rounding."
    shared = ([] if setup.deterministic else [f"{draw_name(setup)}s"]) + (
        ["test rows"] if setup.split else []
    )
    return (
        f"The paired difference to the leader, on the same {listed(shared)}, can't be told from zero at "
        "95%, allowing for the number of comparisons. So two optimizers whose intervals overlap can still "
        "differ, and a noisy one can be tied while it ranks below one that is behind."
    )


def _target(setup: Setup) -> str:
    before = (
        "the mean value at the starts" if setup.metric.of_function else "the loss of a constant prediction"
    )
    share, end = (
        (TARGET_SHARE, "the best mean that any optimizer ended at")
        if setup.minimum is None
        else (TARGET_SHARE_OF_KNOWN, "the known minimum")
    )
    reached = "first reaches it, checked after each epoch" if setup.split else "reaches it and stays there"
    median = f" The table gives the median over fresh {draw_name(setup)}s." if not setup.deterministic else ""
    return (
        f"One {loss_name(setup)} for all optimizers: {100 * (1 - share):g}% of the way from {before} to "
        f"{end}. Steps are counted until a run {reached}; a miss counts as never.{median} Time is those "
        "steps at the optimizer's usual time per step."
    )


def reading(sweep: SweepResult) -> dict[str, str]:
    """What the ranking's terms mean."""
    setup, works = sweep.setup, "at least half the tuning runs end at the target"
    if setup.minimum is None:
        works = (
            f"the mean {loss_name(setup)} ends at least {1 - WORKING_SHARE:.0%} of the way from no learning "
            "to the best mean of any optimizer"
        )
    return {
        "Intervals": coverage(setup),
        **({"Tied": _tied(setup)} if len(setup.optimizers) > 1 else {}),
        "Target": _target(setup),
        "Rates that work": (
            f"The unbroken stretch of the grid, around the best rate, where {works}. “None” means that "
            "even the best rate falls short of that."
        ),
        "Diverged": (
            "Runs, at any rate, whose loss stopped being finite or ended far above where it began. A rate "
            "with such a run is never chosen. If a fresh seed shows it, the next best rate is scored."
        ),
    }


def _work(setup: Setup) -> dict[str, str]:
    if setup.metric.of_function:
        return {"Each run": f"{counted(setup.epochs, 'step')}. All optimizers get the same starts."}
    batches = f"in batches of {setup.batch_size:,}" if setup.batch_size else "on the full batch"
    parts = "{:,} for training, {:,} for validation and {:,} for testing."
    return {
        "Model": setup.model,
        "Rows": f"{setup.main_size:,}: " + (parts.format(*setup.split) if setup.split else "none held out."),
        "Each run": f"{counted(setup.epochs, 'epoch')} {batches}. For one seed, all optimizers get the same "
        "initial weights and batch order.",
    }


def procedure(sweep: SweepResult) -> dict[str, str]:
    """What was run."""
    setup, draw = sweep.setup, draw_name(sweep.setup)
    rates = sweep.runs.lr[sweep.runs["size"] == setup.main_size].drop_duplicates().sort_values()
    grid = f"{rates.iloc[0]:g}" + (f" to {rates.iloc[-1]:g}" if len(rates) > 1 else "")
    origin = (
        "You gave the grid, so it was not extended."
        if setup.own_grid
        else "The default grid grows, for all alike, while a best rate lies at its edge."
    )
    averaged = f", averaged over {counted(setup.seeds, draw)}" if setup.seeds > 1 else ""
    fresh = f" with {counted(setup.fresh_seeds, f'fresh {draw}')}" if not setup.deterministic else ""
    held_out = (
        (
            " on test rows that took no part in choosing it. Those rows do pick the leader, whose score "
            "is therefore slightly flattered where many tie"
        )
        if setup.split
        else ""
    )
    return _work(setup) | {
        "Rates": f"{counted(len(rates), 'rate')} for every optimizer: {grid}. {origin}",
        "Tuning": f"The best rate has the lowest final {loss_name(setup)}{averaged}.",
        "Scoring": f"The best rate is run again{fresh}, and scored{held_out}.",
        "Runs": f"{len(sweep.runs):,} in all, of which {(sweep.runs.status == 'diverged').sum():,} diverged.",
    }
