"""How a study was run and what its figures mean, in words. They are stored with its result."""

from fastgd._core.text import counted, listed, sentences
from fastgd.problems.trials import COSINE, RACE, TEST
from fastgd.stats.frontier import GAIN, ladder
from fastgd.sweeps.choices import ERRATIC
from fastgd.sweeps.rates import WORKING_SHARE
from fastgd.sweeps.results import LOSS_MARGIN, SLOWEST, STEPS_MARGIN
from fastgd.sweeps.search import LONGEST_WARMUP
from fastgd.sweeps.study import Study

_AXIS = (
    "Every value of what varies gets the same run lengths, and is tuned on its own. Where values are set "
    "side by side, they share one target: the easiest of their own, among those where the "
    "baseline clearly gains from longer runs, and never harder than the main value's. "
    "An optimizer that lacks a varied setting is the same at each."
)


def _tuning(study: Study) -> str:
    search = study.search
    rate = "among the rates that you gave" if search.rates else "the rate"
    warmup = f", a warm-up of up to {LONGEST_WARMUP:.0%} of the run," if COSINE in search.schedules else ""
    return sentences(
        f"For each length, every optimizer gets {counted(search.trials, 'trial')} to choose {rate}{warmup} "
        "and those of its own settings that you left at their defaults. The search begins where that for the "
        "next shorter length ended. A choice that fails with new seeds is tried at lower rates.",
        COSINE in search.schedules
        and "A cosine decay ends with the run, unless the optimizer has a schedule of its own or needs none.",
        search.schedules != (COSINE,) and f"You asked for the {listed(search.schedules)} schedule.",
    )


def _repeats(study: Study) -> str:
    repeats, workload = study.repeats, study.repeats.first
    draw = "start" if study.plan.problem.metric.of_function else "seed"
    fresh = counted(len(repeats.seeds(RACE, 0)), f"fresh {draw}")
    return sentences(
        f"The whole study is done {counted(repeats.count, 'time')}, independently.",
        not workload.deterministic
        and f"Each repeat scores its choices with {fresh}, which all optimizers share.",
        workload.hold_out and "It tunes on one set of validation rows, and scores on another.",
    )


def _intervals(study: Study) -> str:
    repeats = study.repeats
    if repeats.count == 1:
        return "One repeat gives no interval on a speedup or a validation loss, so every pair is unresolved."
    return sentences(
        "95% t intervals over the repeats, so they cover the search and the seeds.",
        repeats.first.hold_out and study.plan.problem.interval_scope(len(repeats.splits) < repeats.count),
        repeats.first.hold_out and "Those on test figures also cover the choice of test rows.",
    )


def _target(study: Study) -> str:
    baseline = study.plan.baseline
    if study.plan.target_loss is not None:
        return "You gave it."
    if not study.has_target:
        return f"There is none, as {baseline} always diverged."
    if study.target.flat:
        return f"No doubling clearly gains {GAIN:.0%} for {baseline}, so it lies that far above its lowest."
    return (
        f"The loss of {baseline} at the longest length from which a doubling clearly lowers it by "
        f"{GAIN:.0%}. No other optimizer affects it."
    )


def described(study: Study) -> dict[str, str]:
    lengths = ", ".join(f"{steps:,}" for steps in ladder(study.plan.steps))
    tested = counted(study.repeats.count * len(study.repeats.seeds(TEST, 0)), "run")
    has_floor = study.plan.problem.metric.of_function or study.least is not None
    return {
        "Run lengths": f"{lengths} steps. To find the target, an optimizer may also get shorter runs, or "
        f"one twice the longest where the longest is under {SLOWEST} times the baseline's steps.",
        "Tuning": _tuning(study),
        "Repeats": _repeats(study),
        "Frontier": sentences(
            "The final loss against the run's length: the geometric mean over all the repeats' fresh runs. "
            "A run that diverged counts as one that learnt nothing.",
            has_floor and "A loss is measured above the least possible or, failing that, the lowest found.",
            study.repeats.first.predicts_tokens
            and "The loss is the logarithm of the perplexity. Throughout this page, "
            "a percentage of the loss is one of the perplexity.",
        ),
        "Target": _target(study),
        "Steps and time": "Steps are where the frontier first falls to the target. If it never does, there "
        "is only a bound. Time is those steps at the pace of one run on one core; the intervals leave out "
        "the noise of that timing.",
        **({"Along the axis": _AXIS} if len(study.plan.variants) > 1 else {}),
        "Intervals": _intervals(study),
        "Ahead, behind": "The interval of the paired difference, widened for the number of pairs, leaves "
        f"out zero, and the difference is above {STEPS_MARGIN - 1:.0%} of the steps, or "
        f"{LOSS_MARGIN - 1:.0%} of the loss.",
        "As good": "There is no difference that matters: the whole interval lies within that margin.",
        "Unresolved": "Neither: there is no significant difference, which is no evidence of a tie.",
        "Settings shown": "Each repeat chooses its own, and the most typical is shown. It gives way if a run "
        f"diverged there or, unless all do, ended at {ERRATIC} times their median loss. "
        f"Scores, curves and pictures are from {tested} at that setting.",
        "Rates that work": "The range around the chosen rate, with all else as chosen, that gets "
        f"{WORKING_SHARE:.0%} of the way from no learning to its loss, in logarithms.",
        "Diverged, collapsed": "A run has diverged if its loss stopped being finite, or ended far above "
        "where it began. It has collapsed if it made under a quarter of the progress of its setting's "
        "median run.",
    }
