"""Reading dense ARFF. SciPy's reader guesses the quoting from the first row, and drops surplus cells."""

import re
from contextlib import suppress

import pandas as pd

from fastgd.tabular.reading.layout import check_unique
from fastgd.tabular.reading.names import quote
from fastgd.tabular.reading.table import TEXT, Table

SIGNATURE = re.compile(rb"(?:\s|%[^\r\n]*+)*+@relation\b", re.I)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(numeric|real|integer|string|date|\{{)(.*)", re.I
)
_CELL = re.compile(rf"[,\t] *+({_QUOTED}(?= *(?:[,\t]|$))|[^,\t]*+)")
_DATE_CODES = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "'": ""}


def _unquoted(cell: str) -> str:
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if cell[:1] in "'\"" and re.fullmatch(_QUOTED, cell) else cell


def _cells(line: str) -> list[str | None]:
    cells = (cell.strip() for cell in _CELL.findall("," + re.sub(r",\t+", ",", line)))
    return [None if cell == "?" else _unquoted(cell) for cell in cells]


def read_arff(data: bytes, file_name: str) -> Table:
    attributes, rows = [], {}
    for number, line in enumerate((line.decode().strip() for line in data.splitlines()), 1):
        if found := _ATTRIBUTE.fullmatch(line):
            attributes.append((_unquoted(found[1]), found[2].lower(), found[3].strip()))
        elif line.lower().startswith(("{", "@attribute")):
            raise ValueError(f"line {number} of {quote(file_name)} is not dense ARFF; save the file as CSV")
        elif line[:1] not in "%@":
            rows[number] = cells = _cells(line.removesuffix(","))
            if len(cells) != (width := len(attributes)):
                raise ValueError(f"line {number} has {len(cells)} cells, but there are {width} attributes")
    check_unique(names := [name for name, _, _ in attributes], "the table")
    table = pd.DataFrame(list(rows.values()), list(rows), names, TEXT)
    for name, kind, rest in attributes:
        if kind == "{":
            table[name] = labels = table[name].astype("category")
            for number, label in labels[~labels.isin(_cells(rest.rpartition("}")[0]))].dropna().items():
                raise ValueError(f"line {number} has {quote(label)}, not a declared label of {quote(name)}")
        elif kind == "date" and rest:
            form = re.sub("|".join(_DATE_CODES), lambda code: _DATE_CODES[code[0]], _unquoted(rest))
            with suppress(ValueError):  # otherwise the cells stay text, whose format is detected later
                table[name] = pd.to_datetime(table[name], format=form)
    return Table(table, "line", ",")
