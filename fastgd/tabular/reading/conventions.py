"""The options and inferred settings with which the training table was read, to read new rows the same way."""

from dataclasses import dataclass, field


@dataclass
class Conventions:
    """Plain data, stored with the model. The defaults are those of a model that was stored without any."""

    header: bool = True
    missing: list[str] = field(default_factory=list)  # cell texts that mean a missing value
    names: list[str] = field(default_factory=list)  # of all columns, in order, for rows without a header
    kinds: dict[str, str] = field(default_factory=dict)  # such as "category" and "decimal-comma"
    limits: dict[str, list[float]] = field(default_factory=dict)  # a number beyond these is an outlier
    percentages: list[str] = field(default_factory=list)  # the columns that were written with %
    pooled: dict[str, list[str]] = field(default_factory=dict)  # the rare labels of each column
    long_labels: dict[str, str] = field(default_factory=dict)  # each full class label, by its short form
    log_target: bool = False
