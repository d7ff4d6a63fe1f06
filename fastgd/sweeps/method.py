"""The report's description of the method and of each figure. It is stored with the result."""

from fastgd._core.text import counted, listed, sentences
from fastgd.problems.trials import COSINE, RACE, TEST
from fastgd.stats.frontier import GAIN, run_lengths
from fastgd.sweeps.choices import OUTLIER_RATIO
from fastgd.sweeps.rates import WORKING_SHARE
from fastgd.sweeps.results import LOSS_MARGIN, SLOWEST, STEPS_MARGIN
from fastgd.sweeps.search import LONGEST_WARMUP
from fastgd.sweeps.study import Study
from fastgd.sweeps.tables import COLLAPSE_SHARE

_AXIS = (
    "Every value of the varied quantity gets the same run lengths, and is tuned separately. Values are "
    "compared at one shared target loss: the easiest of their own target losses, among the values where the "
    "baseline clearly gains from longer runs, and never a harder one than the main value's. "
    "An optimizer that lacks a varied hyperparameter is the same at every value."
)


def _tuning(study: Study) -> str:
    search = study.search
    rate = "one of the learning rates that you gave" if search.rates else "a learning rate"
    warmup = f", a warm-up of up to {LONGEST_WARMUP:.0%} of the run," if COSINE in search.schedules else ""
    return sentences(
        f"For each run length, every optimizer gets {counted(search.trials, 'trial')} to choose "
        f"{rate}{warmup} and any hyperparameters that you left at their defaults. Each search starts from "
        "the result for the next shorter length. A choice that fails with new seeds is retried at lower "
        "learning rates.",
        COSINE in search.schedules
        and "A cosine decay ends with the run, unless the optimizer has a schedule of its own or needs none.",
        search.schedules != (COSINE,) and f"You asked for the {listed(search.schedules)} schedule.",
    )


def _repeats(study: Study) -> str:
    repeats, workload = study.repeats, study.repeats.first
    unit = "starting point" if study.plan.problem.metric.of_function else "seed"
    fresh = counted(len(repeats.seeds(RACE, 0)), f"fresh {unit}")
    return sentences(
        f"Tuning and evaluation are done {counted(repeats.count, 'time')}, independently.",
        not workload.deterministic
        and f"Each repeat scores its choices with {fresh}, which all optimizers share.",
        workload.hold_out and "It tunes on one set of validation rows, and scores on another.",
    )


def _intervals(study: Study) -> str:
    repeats = study.repeats
    if repeats.count == 1:
        return "With one repeat, speedups and validation losses have no intervals, so nothing is significant."
    return sentences(
        "These are 95% t intervals over the repeats, so they include the randomness of the search and "
        "the seeds.",
        repeats.first.hold_out and study.plan.problem.interval_scope(len(repeats.splits) < repeats.count),
        repeats.first.hold_out
        and "Intervals on test scores also include the sampling error of the test rows.",
    )


def _target(study: Study) -> str:
    baseline = study.plan.baseline
    if study.plan.target_loss is not None:
        return "You set the target loss."
    if not study.has_target:
        return f"There is no target loss, because {baseline} always diverged."
    if study.target.flat:
        return (
            f"Doubling the run length never clearly lowers the loss of {baseline} by {GAIN:.0%}, so the "
            "target loss is set that far above its lowest loss."
        )
    return (
        f"The target loss is the final loss of {baseline} at the longest run length from which doubling the "
        f"length still clearly lowers the loss by {GAIN:.0%}. No other optimizer affects it."
    )


def described(study: Study) -> dict[str, str]:
    lengths = ", ".join(f"{steps:,}" for steps in run_lengths(study.plan.steps))
    tested = counted(study.repeats.count * len(study.repeats.seeds(TEST, 0)), "run")
    has_floor = study.plan.problem.metric.of_function or study.minimum is not None
    return {
        "Run lengths": f"{lengths} steps. To find where it reaches the target loss, an optimizer may also "
        "get shorter runs. It may get runs of twice the longest length too, if the longest is under "
        f"{SLOWEST} times the steps that the baseline needs.",
        "Tuning": _tuning(study),
        "Repeats": _repeats(study),
        "Frontier": sentences(
            "The frontier is the final loss as a function of the run length. Each point is the geometric "
            "mean over all the repeats' runs with fresh seeds. "
            "A run that diverged counts as one that learnt nothing.",
            has_floor and "Losses are measured above the known minimum, or else above the lowest found.",
            study.repeats.first.predicts_tokens
            and "The loss is the logarithm of the perplexity. Throughout this page, "
            "a percentage change in the loss means that change in the perplexity.",
        ),
        "Target": sentences(
            _target(study),
            has_floor and study.plan.target_loss is None and "Percentages are of the loss above the minimum.",
        ),
        "Steps and time": "An optimizer's steps are the run length at which its frontier first reaches the "
        "target loss. If it never does, only a lower bound is known. Its time is those steps multiplied by "
        "the time per step of one run on one core. The intervals leave out timing noise.",
        **({"Along the axis": _AXIS} if len(study.plan.variants) > 1 else {}),
        "Intervals": _intervals(study),
        "Ahead, behind": "These mark a significant difference. The interval of the paired difference, "
        "corrected for multiple comparisons (Benjamini–Hochberg), excludes zero, and the difference is above "
        f"{STEPS_MARGIN - 1:.0%} of the steps or {LOSS_MARGIN - 1:.0%} of the loss.",
        "As good": "The whole interval lies within that margin, so any difference is too small to matter.",
        "Unresolved": "There is no significant difference, but the interval is too wide to show a tie.",
        "Settings shown": "Each repeat chooses its own setting, and the most typical one is shown. A setting "
        f"is rejected if any of its runs diverged. So is one with a run that ended at {OUTLIER_RATIO} times "
        "its median loss, unless every setting has such a run. "
        f"Scores, curves and pictures come from {tested} at the setting shown.",
        "Rates that work": "These are the learning rates around the chosen one that achieve "
        f"{WORKING_SHARE:.0%} of its improvement over an untrained model, on a log scale. "
        "The other hyperparameters stay as chosen.",
        "Diverged, collapsed": "A run has diverged if its loss stopped being finite, or ended far above "
        f"where it began. It has collapsed if it made under {COLLAPSE_SHARE:.0%} of the progress of the "
        "median run at the same setting.",
    }
