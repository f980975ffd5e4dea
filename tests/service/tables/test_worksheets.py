"""What a worksheet shows but does not store."""

import pytest

from lossforge.errors import InvalidInput, TooLarge
from lossforge.settings import Limits
from lossforge.tables import StoredTable
from tests.support.tables import as_sheet_xml, as_xlsx, cells, fields_of, score


def test_a_cell_merged_down_belongs_to_each_of_its_rows(upload):
    expected = {"region": ["north", "north", "north", None, "south", "south"], "x": [1, 2, 2, 4, 5, 6], "n": [0] * 6}
    rows = [[None, *row] for row in [list(expected), *zip(*expected.values(), strict=True)]]
    data = as_xlsx([[], *rows], merged=["B3:B5", "C4:C5", "B7:B30", "H3:H9"])
    table = upload(data)
    assert cells(table) == score(data, fields_of(table)) == expected


def test_merging_to_make_rows_taller_adds_no_record(upload):
    data = as_xlsx([["kind", "x"], [], ["a", 1], [], ["b", 2]], merged=["A1:A2", "B1:B2", "A3:A4", "B3:B4"])
    table = upload(data)
    assert cells(table) == score(data, fields_of(table)) == {"kind": ["a", "b"], "x": [1, 2]}


def test_copies_of_a_merged_text_count_as_memory(upload):
    rows = [["kind", "x"], ["a" * 30_000, 0], *([None, number] for number in range(100))]
    limits = Limits(memory_bytes=2**20)
    assert upload(as_xlsx(rows), limits).profile.rows == 101
    with pytest.raises(TooLarge, match="bytes of memory"):
        upload(as_xlsx(rows, merged=["A2:A102"]), limits)


def formulas(*results):
    return as_sheet_xml("".join(f"<row><c>{cell}</c></row>" for cell in ("<v>5</v>", *results)))


def test_formulas_that_were_never_calculated_are_refused(upload):
    fields = fields_of(upload("x\n1\n"))
    unstored = as_xlsx([["x", "n"], [5, 1], ["=B3*2", 2]])
    for data in (unstored, formulas("<f>1+1</f>", "<v>6</v>"), formulas("<f>1+1</f><v>0</v>", "<f>2+1</f><v>0</v>")):
        for read in (upload, lambda data: score(data, fields)):
            with pytest.raises(InvalidInput, match="'x', row 3: the formula has never been calculated"):
                read(data)


def test_calculated_formulas_give_their_results(upload):
    assert cells(upload(formulas("<f>1-1</f><v>0</v>", "<f>2+1</f><v>3</v>"))) == {"x": [5, 0, 3]}
    blank = '<row><c t="str"><f>""</f><v></v></c></row><row><c><v>1</v></c></row>'
    assert cells(upload(as_sheet_xml(blank))) == {"x": [1]}


def test_uncalculated_formulas_outside_the_data_do_no_harm(upload):
    table = upload(as_xlsx([["=TODAY()"], [], ["kind", "x"], ["a", 1], ["b", 2], ["Total", "=SUM(B4:B5)"]]))
    assert cells(table) == {"kind": ["a", "b"], "x": [1, 2]}
    assert score(as_xlsx([["kind", "x", "twice"], ["a", 1, "=B2*2"]]), fields_of(table)) == {"kind": ["a"], "x": [1]}


def test_a_stored_workbook_is_read_again_as_it_first_was(upload):
    table = upload(as_xlsx([["x", "n"], [1.5, 1], [None, 2]], merged=["A2:A3"]))
    as_text = [table.field("x", "categorical")]
    assert table.read(as_text)["x"].to_list() == ["1.5", "1.5"]
    released = StoredTable(table.directory, table.profile.model_copy(update={"warnings": []}))
    assert released.read(as_text)["x"].to_list() == ["1.5", None]
    released.source.data.write_bytes(as_xlsx([["x", "n"], [1.5, 1], ["=A2", 2]]))
    assert released.read(as_text)["x"].to_list() == ["1.5", None]
