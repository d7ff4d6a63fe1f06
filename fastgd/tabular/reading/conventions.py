"""What the user said of the training table, and what reading it settled. New rows are read alike."""

from dataclasses import dataclass, field


@dataclass
class Conventions:
    """Plain data, stored with the model. The defaults are those of a model that was stored without any."""

    header: bool = True
    missing: list[str] = field(default_factory=list)  # cells that are empty
    names: list[str] = field(default_factory=list)  # of all columns, in order, for rows without a header
    kinds: dict[str, str] = field(default_factory=dict)  # such as "category" and "decimal-comma"
    limits: dict[str, list[float]] = field(default_factory=dict)  # a number beyond these is an outlier
    percentages: list[str] = field(default_factory=list)  # the columns that were written with %
    pooled: dict[str, list[str]] = field(default_factory=dict)  # the rare labels of each column
    long_labels: dict[str, str] = field(default_factory=dict)  # by the short name that training uses
    log_target: bool = False
