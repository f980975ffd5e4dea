"""Arrow's reader gives what Python's decoder does, or stands aside."""

import json
import math

import pytest

from lossforge.errors import LossforgeError
from lossforge.tables import Notes
from lossforge.tables.formats import documents, text
from lossforge.tables.formats.json_lines import JsonLines
from tests.support.tables import cells, fields_of, score

RECORDS = [
    {"n": row, "x": row / 7 if row % 5 else None, "word": f'é "{row % 3}"', "on": row % 2 == 0, "none": None}
    for row in range(120)
]
LINES = [json.dumps(record) for record in RECORDS]
ODD_LINES = [
    *(f'{{"x": {value}}}' for value in ("3", "-0", "NaN", "-NaN", "Infinity", "Inf", "1e400", "01", "1.", "true")),
    *(f'{{"x": {value}}}' for value in ("12345678901234567", '"1,5"', '"pending"', "[1]", "[" * 70 + "]" * 70)),
    *(f'{{"n": {value}}}' for value in ("1.0", "1e2", str(2**53 + 1), str(-(2**63)), str(2**64), '"007"')),
    *(f'{{"word": {value}}}' for value in ("7", '"\\udc00"', '"a\tb"', '"a\\u0000b"', '"} null"', '"2024-01-31"')),
    *('{"n": 1, "n": 2}', '{"n": null, "\\u006e": 2}', '{"n": 1, "N": 2}', '{"N": 2}', '{"none": 1}', '{"": 1}'),
    *('{"late": 1}', '{"*": 1}', '{"a\\u0000b": 1}', '{"on": true, "n": 1}', "{}", "", '{"n": 1} {"n": 2}'),
    *('{\n"n": 1\n}', '{"n": 1},', '{"n": 1,}', '{"n":', "null", "3", "[]", "// note"),
]


@pytest.fixture
def arrow_rows(monkeypatch):
    """Gives a small file many blocks and groups. The list gathers how many rows Arrow read at a time."""
    blocks, read, counts = text.Text.blocks, JsonLines.read, []

    def counting(self, lines):
        counts.append(len((records := read(self, lines)) or ()))
        return records

    monkeypatch.setattr(text.Text, "blocks", lambda self, size, *_, lines=True: blocks(self, 900, lines=lines))
    monkeypatch.setattr(documents, "_GROUP_BYTES", 2500)
    monkeypatch.setattr(documents, "_WORTH_ARROW_BYTES", 0)
    monkeypatch.setattr(JsonLines, "read", counting)
    return counts


@pytest.mark.parametrize(("line_end", "last"), [("\n", "\n"), ("\r\n", ""), ("\n\n", " ")])
def test_regular_lines_are_read_once_and_all_by_arrow(upload, arrow_rows, line_end, last):
    expected = {key: [record[key] for record in RECORDS] for key in RECORDS[0]}
    assert cells(upload(line_end.join(LINES) + last)) == expected | {"on": ["true", "false"] * 60}
    assert sum(arrow_rows) == len(RECORDS)


@pytest.mark.parametrize("row", [70, 120])
@pytest.mark.parametrize("odd", ODD_LINES)
def test_an_odd_line_has_the_same_outcome_without_arrow(upload, arrow_rows, monkeypatch, odd, row):
    data, fields = "\n".join([*LINES[:row], odd, *LINES[row:]]), fields_of(upload("\n".join(LINES[:30])))

    def stored():
        table = upload(data)
        return table.profile, cells(table)

    def scored():
        return score(data, fields, notes := Notes()), notes.warnings()

    with_arrow = outcome(stored), outcome(scored)
    monkeypatch.setattr(documents, "_WORTH_ARROW_BYTES", math.inf)
    assert with_arrow == (outcome(stored), outcome(scored))


def outcome(read):
    try:
        return read()
    except LossforgeError as error:
        return type(error), str(error)


@pytest.mark.parametrize("early", [{"n": 1}, {}, {"nested": [1]}])
@pytest.mark.parametrize("as_file", [json.dumps, lambda records: "\n".join(map(json.dumps, records))])
def test_a_key_that_only_the_last_record_has_is_a_column(upload, arrow_rows, as_file, early):
    assert cells(upload(as_file([early] * 1500 + [{"late": 2}])))["late"] == [None] * 1500 + [2]
