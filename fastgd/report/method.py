"""How a sweep was run and how to read it, in words that fit this sweep."""

from fastgd.plot._sweeps import at_size, loss_name
from fastgd.sweeps.pairs import LOSS_MARGIN, STEPS_MARGIN
from fastgd.sweeps.race import MISS_FACTOR, TARGET_SHARE, TARGET_SHARE_OF_KNOWN
from fastgd.sweeps.results import Setup, SweepResult
from fastgd.sweeps.tuning import WORKING_SHARE
from fastgd.sweeps.verdict import listed

SCHEDULES = {"constant": "a constant rate", "cosine": "cosine decay", "own": "its own schedule"}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def sentences(*parts: object) -> str:
    """Joins the texts. Write one that may not apply as ``condition and "text"``."""
    return " ".join(part for part in parts if part and isinstance(part, str))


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
    splits = f" and its {setup.splits} splits" if setup.splits > 1 else ", and hold for these validation rows"
    return sentences(
        f"The 95% intervals cover the variation between {fresh} and {rows}, but not "
        "the choice of training rows.",
        setup.has_race and f"The race's cover its {counted(setup.race_seeds, 'fresh seed')}{splits}.",
    )


def _start(setup: Setup) -> str:
    return "the mean value at the starts" if setup.metric.of_function else "the loss of a constant prediction"


def _target(setup: Setup) -> str:
    if setup.target_source == "given":
        return "You gave it."
    if setup.minimum is not None:
        return f"{1 - TARGET_SHARE_OF_KNOWN:.1%} of the way from {_start(setup)} to the known minimum."
    if not setup.has_race:
        return f"95% of the way from {_start(setup)} to the best mean that any optimizer ended at."
    return sentences(
        f"{1 - TARGET_SHARE:.0%} of the way from {_start(setup)} to the lowest {loss_name(setup)} that "
        f"{setup.baseline} reaches in three runs out of four. No other optimizer affects it.",
        setup.splits > 1
        and f"The tuning and the race are spread over {setup.splits} splits of "
        "the training and validation rows. Each has its own target; the first one's is shown.",
    )


def _race_terms(setup: Setup) -> dict[str, str]:
    reaches = "first reaches the target" if setup.split else "reaches the target and stays there"
    gap = (
        f"{LOSS_MARGIN:.0%} of what {setup.baseline} learns"
        if setup.minimum is None
        else "the target's distance from the minimum"
    )
    return {
        "Steps and time": f"Steps are counted until a run {reaches}. Time is those steps at the optimizer's "
        "usual time per step, in one run on one core. The intervals do not cover noise in that timing.",
        "Sooner": f"{setup.baseline}'s steps or time over the optimizer's. Each is a geometric mean, in "
        f"which a run that misses counts as {MISS_FACTOR} whole runs. An optimizer that misses in half its "
        "runs or more never gets there, and counts as that throughout.",
        "Better, behind": sentences(
            f"The difference is one that matters: above {STEPS_MARGIN - 1:.0%} in "
            f"steps, or in loss above {gap}.",
            has_intervals(setup)
            and "Its interval, paired by run and widened for the number of pairs and for the "
            "choice of setting, also leaves out zero.",
        ),
        "As good": "There is no difference that matters: its whole interval lies within that margin.",
        "Unresolved": "This sweep can't tell which is better, nor that they are alike. "
        "That is no evidence of a tie.",
    }


def reading(sweep: SweepResult) -> dict[str, str]:
    """What the terms of the tables mean."""
    setup, works = sweep.setup, "at least half the tuning runs end at the target"
    if setup.minimum is None:
        best = f"{setup.baseline}'s best" if setup.has_race else "the best of any optimizer"
        works = (
            f"the mean {loss_name(setup)} ends at least {1 - WORKING_SHARE:.0%} of the way "
            f"from no learning to {best}"
        )
    terms = {"Intervals": coverage(setup), "Target": _target(setup)}
    if setup.has_race:
        terms |= _race_terms(setup)
    else:
        terms["Tied"] = (
            "The paired difference to the leader can't be told from zero, allowing for the number of pairs."
        )
    terms["Rates that work"] = (
        f"The range around the best rate, with the same schedule, where {works}. “None” "
        "means that even the best "
        "rate falls short of that."
    )
    terms["Diverged"] = (
        "Runs, at any setting, whose loss stopped being finite or ended far above where it began. A setting "
        "with such a run is never chosen. If a fresh seed shows it, the next best is scored."
    )
    if setup.has_race:
        terms["Collapsed"] = (
            "Runs that did not diverge, but made under a quarter of the progress of "
            "their setting's median run. "
            "They count in every mean."
        )
    if len(sweep.details.linear):
        terms["A linear model"] = (
            "The same loss with no hidden layer, and an L2 penalty chosen on the validation rows."
        )
    return terms


def _work(setup: Setup) -> dict[str, str]:
    if setup.metric.of_function:
        return {"Each run": f"{counted(setup.epochs, 'step')}. All optimizers get the same starts."}
    batches = f"in batches of {setup.batch_size:,}" if setup.batch_size else "on the full batch"
    parts = "{:,} for training, {:,} for validation and {:,} for testing."
    return {
        "Model": setup.model,
        "Rows": parts.format(*setup.split) if setup.split else f"{setup.main_size:,}, with none held out.",
        "Each run": f"{counted(setup.epochs, 'epoch')} {batches}: "
        f"{counted(setup.steps, 'step')}. For one seed, "
        "all optimizers get the same initial weights and batch order.",
    }


def _search(sweep: SweepResult) -> str:
    setup, runs = sweep.setup, at_size(sweep, sweep.runs, None)
    low, high = runs.lr.min(), runs.lr.max()
    rates = f"One rate, {low:.3g}" if low == high else f"Rates from {low:.3g} to {high:.3g}"
    schedules = [words for name, words in SCHEDULES.items() if (runs.schedule == name).any()]
    if setup.trials:
        origin = (
            f"Each optimizer got {counted(setup.trials, 'quasirandom trial')} over its "
            "rate and its own settings."
        )
    elif setup.own_grid:
        origin = "You gave the grid, so it was not extended."
    else:
        origin = "The default grid grows while a best rate lies at its edge."
    peak = "Under cosine decay the rate is the peak, from which it falls over the run."
    return sentences(f"{rates}, with {listed(schedules)}.", origin, "cosine" in setup.schedules and peak)


def procedure(sweep: SweepResult) -> dict[str, str]:
    """What was run."""
    setup, draw = sweep.setup, draw_name(sweep.setup)
    fresh = "" if setup.deterministic else f" with {counted(setup.fresh_seeds, f'fresh {draw}')}"
    if setup.race_seeds != setup.fresh_seeds and not setup.deterministic:
        fresh += f", or for the race {setup.race_seeds:,}"
    return _work(setup) | {
        "Settings tried": _search(sweep),
        "Tuning": sentences(
            setup.seeds > 1 and f"Every setting runs with {counted(setup.seeds, draw)}.",
            f"The best ends at the lowest {loss_name(setup)}.",
            setup.has_race and "The quickest takes the fewest steps to the target.",
        ),
        "Scoring": sentences(
            f"The chosen settings run again{fresh}.",
            setup.split
            and "The test rows take no part in choosing them. Those rows do pick the leader, whose "
            "figures are therefore slightly flattered where many are close.",
        ),
        "Runs": f"{len(sweep.runs):,} in all, of which {(sweep.runs.status == 'diverged').sum():,} diverged.",
    }
