"""Deciding which column identifies the subjects and which gives the time, and which roles are ambiguous."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from fastgd.tabular.reading import subjects, times
from fastgd.tabular.reading.columns import LEFT_OUT, Columns, Reading
from fastgd.tabular.reading.keys import AS_REQUESTED, FEWEST_GROUPS, Ambiguity, Key, KeyName
from fastgd.tabular.reading.names import find_columns
from fastgd.tabular.reading.similarity import WEAK, RowPairs
from fastgd.tabular.reading.subjects import Candidate
from fastgd.tabular.reading.table import column_flag

_SUBJECT, _TIME, _INPUT = "a subject identifier", "a time", "an ordinary feature"


@dataclass
class Roles:
    inputs: Columns
    columns: Mapping[str, pd.Series]  # every readable column, since one that is left out still has its role
    declared: frozenset[str]  # columns whose kind the user gave, which makes them features
    pairs: RowPairs
    y: pd.Series  # numbers, or a category

    def time(self, asked: KeyName, names: list[str]) -> Key | None:
        if asked is None:
            guessed = {n: v for n, v in self.columns.items() if n not in self.declared or v.dtype.kind == "M"}
            return times.find(guessed)
        name = asked is not False and find_columns([str(asked)], names)[0]
        return times.times_in(self.inputs.table, name, self.columns.get(name)) if name else None

    def subject_candidates(self, names: list[str], from_data: bool, in_time: bool) -> dict[str, Candidate]:
        table, found = self.inputs.table, {}
        classes = self.y.nunique() if self.y.dtype == "category" else 0
        for name in (name for name in names if name not in self.declared):
            column, named = self.columns.get(name), subjects.is_named_identifier(table, name)
            if named or column is None or column.dtype == "category":
                column = table.text(name).replace("", None)  # the labels before pooling
            if named:
                similarity = self.pairs.same_value(name, column).target
                found[name] = Candidate(name, column.nunique(), similarity, named=True, likely=True)
            elif from_data and (each := subjects.candidate(name, column, self.pairs, classes, in_time)):
                found[name] = each
        return found

    def ambiguities(
        self, candidates: Mapping[str, Candidate], subject: Key | None, time: Key | None, find_time: bool
    ) -> tuple[Ambiguity, ...]:
        """At most one for the subjects and one for the time. Call it before ``leave_out_identifiers``."""
        first = self._about_subjects(candidates, subject, time)
        second = self._about_time(time, first.name if first else "") if find_time and not subject else None
        return tuple(filter(None, [first, second]))

    def _about_subjects(
        self, candidates: Mapping[str, Candidate], subject: Key | None, time: Key | None
    ) -> Ambiguity | None:
        table, taken = self.inputs.table, [key.name for key in (subject, time) if key]
        others = [
            each for each in candidates.values() if each.name not in taken and each.values >= FEWEST_GROUPS
        ]
        if subject and subject.name in candidates and not candidates[subject.name].named:
            return self._ambiguity(subject.name, (_SUBJECT, _INPUT), subjects.choose(table, others), time)
        if subject:  # only a coarser grouping, such as hospitals above patients, could still leak
            most = len(subject.labels) / 2
            others = [each for each in others if each.likely and not each.named and each.values <= most]
        if not others:
            return None
        name = max(others, key=lambda each: each.similarity).name
        return self._ambiguity(name, (_INPUT, _SUBJECT), subjects.subjects_in(table, name), None)

    def _about_time(self, time: Key | None, taken: str) -> Ambiguity | None:
        if time:  # dates are certainly times, but numbers may only resemble years or Unix times
            is_guess = self.columns[time.name].dtype == float
            return self._ambiguity(time.name, (_TIME, _INPUT), None, None) if is_guess else None
        # In a table that is sorted by its target, any row counter would look like a time.
        order = self.y if self.y.dtype == float else pd.Series(self.y.factorize()[0])
        if order.is_monotonic_increasing or order.is_monotonic_decreasing:
            return None
        similarities = {
            name: self.pairs.neighbours(values)
            for name, values in self.columns.items()
            if name != taken and name not in self.declared and times.may_be_time(values)
        }
        if max(similarities.values(), default=0) < WEAK:
            return None
        name = max(similarities, key=similarities.__getitem__)
        time = times.ranked(name, self.columns[name], AS_REQUESTED)
        return self._ambiguity(name, (_INPUT, _TIME), None, time)

    def leave_out_identifiers(self, subject: Key, candidates: Mapping[str, Candidate]) -> None:
        """The subject's column and finer identifiers, such as a visit's, unless the user gave their kind."""
        finer = [n for n, each in candidates.items() if each.named and each.values > len(subject.labels)]
        table = self.inputs.table
        for name in {subject.name, *finer} - table.conventions.kinds.keys():
            for by_column in (self.inputs.values, table.conventions.pooled, *table.column_notes.values()):
                by_column.pop(name, None)
            why = "identifies the subjects; --column NAME=KIND keeps it"
            self.inputs.readings[name] = Reading(name, LEFT_OUT, why)

    def _ambiguity(
        self, name: str, roles: tuple[str, str], subject: Key | None, time: Key | None
    ) -> Ambiguity:
        values, quoted = self.inputs.values, shlex.quote(name)
        as_input = column_flag(name, self.inputs.readings[name].kind) if name in values else "--split random"
        flags = {_INPUT: as_input, _SUBJECT: f"--group {quoted}", _TIME: f"--time {quoted}"}
        removed = subject.name if subject and len(values) > 1 else None
        features = pd.DataFrame({n: column.array for n, column in values.items() if n != removed}, copy=False)
        return Ambiguity(name, roles, (flags[roles[0]], flags[roles[1]]), features, (subject, time))
