"""From the text of a results file to its columns. It may have been through a spreadsheet."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter
from typing import Any

from tripeaks_agents.evaluation.results_file import COLUMNS
from tripeaks_agents.store.migration import upgraded_results
from tripeaks_env.checks import InputError

#: The values of each column, and under "line" where each row is in the file.
Table = dict[str, list[Any]]

_HEADER = re.compile("format.version", re.IGNORECASE)


def table_of(text: str) -> Table:
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line}: NUL bytes: damaged, or not a text file")
    cells = _without_summaries(_cells(iter(text.splitlines(keepends=True))))
    if not cells["line"]:
        raise InputError("it has no results in it")
    table = upgraded_results(_parsed(cells))
    _require_columns(table, *COLUMNS)
    return table


def fault(table: Table, column: str, row: int, cause: object) -> InputError:
    return InputError(f"line {table['line'][row]}, column {column}: {cause}")


def part(table: Table, rows: list[int]) -> Table:
    if rows and rows == list(range(rows[0], rows[-1] + 1)):  # the quick way
        return {column: values[rows[0] : rows[-1] + 1] for column, values in table.items()}
    return {column: [values[row] for row in rows] for column, values in table.items()}


def _require_columns(present: Any, *columns: str) -> None:
    if missing := [column for column in columns if column not in present]:
        raise InputError(f"it is not a file of results: it has no column {missing[0]!r}")


def _cells(lines: Iterator[str]) -> Table:
    """The text in each of our columns that is there. A title above the header is skipped."""
    headers = ((number, line) for number, line in enumerate(lines, 1) if _HEADER.search(line))
    header_line, header = next(headers, (0, ""))
    delimiter = max(",;\t|", key=header.count)
    reader = csv.reader(
        chain([header], lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = header_line
    flat: list[Any] = []  # much quicker than a list of rows
    try:
        names = [name.strip().lower().replace(" ", "_") for name in next(reader, [])]
        _require_columns(names, "agent", "deal", "actions", "game", "format_version")
        ours = [column for column in COLUMNS if column in names]
        in_our_order = itemgetter(*map(names.index, ours))
        padding = [""] * len(names)  # for a row that ends early
        line += 1
        for cells in reader:
            flat.append(line)
            flat += in_our_order(cells + padding)
            line = header_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"line {line} has a stray quote ({error})") from None
    keys = ["line", *ours]
    return {key: flat[index :: len(keys)] for index, key in enumerate(keys)}


def _without_summaries(cells: Table) -> Table:
    """Without empty rows, remarks and rows of totals. A game's row that is cut short stays."""
    names_a_game = [bool(re.search(r"[^\W\d]", game)) for game in cells["game"]]
    agents = {agent for agent, named in zip(cells["agent"], names_a_game, strict=True) if named}

    def is_a_game(row: int) -> bool:
        has_moves = " " in cells["actions"][row].strip()
        has_its_start = cells["agent"][row] in agents and cells["deal"][row].strip()
        return bool(has_moves or has_its_start)

    return part(cells, [row for row, named in enumerate(names_a_game) if named or is_a_game(row)])


def _parsed(cells: Table) -> Table:
    table = {"line": cells["line"]}
    keeps_spaces = not _are_padded(cells)
    for column in reversed(COLUMNS):  # the version first, since it may explain all else
        if column not in cells:
            continue
        texts = cells[column]
        values = dict.fromkeys(texts)  # most columns have few different cells
        for cell in values:
            text = cell if column == "agent" and keeps_spaces else cell.strip()
            try:
                values[cell] = COLUMNS[column](text)
            except InputError as error:
                raise fault(cells, column, texts.index(cell), error) from None
        table[column] = list(map(values.get, texts))
    return table


def _are_padded(cells: Table) -> bool:
    """Spaces after a name are its own, unless numbers have them too, or only some rows do."""
    runs = cells.get("run", [""] * len(cells["agent"]))
    rows_of_each_run = Counter(zip(cells["agent"], runs, strict=True)).values()
    return len(set(rows_of_each_run)) > 1 or cells["deal"][0].endswith(" ")
