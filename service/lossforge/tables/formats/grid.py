"""What delimited text and worksheets share."""

from collections.abc import Sequence

from lossforge.errors import InvalidInput
from lossforge.tables.formats.table_bounds import Row, TableBounds, ends_with_totals, is_average
from lossforge.tables.notes import counted, listed
from lossforge.tables.reader import Reader
from lossforge.tables.words import PADDING

TOTALS_WARNING = "Left out the totals"
MERGED_WARNING = "Cells that are merged down several rows count for each of them."


class GridReader(Reader):
    def adopt(self, bounds: TableBounds, skipped: int) -> None:
        self.detected.header, self.detected.skip_rows, self.detected.decimal = bounds.header, skipped, bounds.decimal
        self.warnings += bounds.warnings
        self.name_columns(bounds.names if bounds.header else self._positional_names(len(bounds.names)))

    def _positional_names(self, width: int) -> Sequence[str]:
        request = self.request
        fields = [field.name for field in request.fields] if request.scoring else []
        trained = request.fields[0].file_width if fields else None
        if request.names is not None:
            names = request.names
        elif (trained is None and (not fields or request.options.header is None)) or (
            trained and (width == trained or set(fields) == {f"column_{at + 1}" for at in range(width)})
        ):
            return [""] * width
        else:
            names = fields
        if len(names) != width:
            raise InvalidInput(
                f"The file has no header and {counted(width, 'column')}, but the model takes {len(names):,}, in this "
                f"order: {listed(names, 30)}. Send those, or add a header."
            )
        return names

    def is_row(self, row: Row, place: int, *, separated: bool) -> bool:
        """Empty rows are skipped, except where one may stand for a record whose every value is missing."""
        if "".join(row).strip(PADDING):
            return True
        if not self.request.scoring or not (len(self.names) == 1 or (separated and len(row) == len(self.names))):
            return False
        if not any(warning.startswith("Empty rows") for warning in self.warnings):
            self.warn(f"Empty rows, from {self.unit} {place}, were scored with every value missing.")
        return True

    def drop_totals(self, rows: Sequence[Row], places: Sequence[int], *, whole: bool) -> int:
        """How many rows are left without a last row of totals, and one of averages below it."""
        end = len(rows) - (len(rows) > 1 and is_average(rows[-1]))
        request = self.request
        if not (request.totals and ends_with_totals(rows[:end], whole, self.detected.decimal, request.scoring)):
            return len(rows)
        self.warn(f"{TOTALS_WARNING} on {self.unit} {places[end - 1]}{', and the averages below' * (end < len(rows))}.")
        return end - 1
