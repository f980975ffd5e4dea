import csv
import io

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lossforge.tables import TableWriter


def written(frames, format, **options):
    with TableWriter(file := io.BytesIO(), format, **options) as writer:
        for frame in frames:
            writer.write(frame)
    return file.getvalue()


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Binary])
def test_a_formula_stays_text(kind):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-"]
    harmless = ["-5", "+4915112345", "-1.5e3", "-1,5", "a=b", 'say "hi",\nthere', "007"]
    frame = pl.DataFrame({"=name": pl.Series([*formulas, *harmless, None]).cast(kind), "*": -0.5})
    rows = list(csv.reader(io.StringIO(written([frame[:3], frame[3:]], "csv").decode(), newline="")))
    assert rows[0] == ["'=name", "*"]
    assert rows[1:] == [[text, "-0.5"] for text in (*(f"'{formula}" for formula in formulas), *harmless, "")]


def test_columnar_output_is_untouched():
    frame = pl.DataFrame({"id": ["=1", None, "007"], "prediction": [0.25, 0.5, 1.0]})
    frames, expected = [frame[:1], frame[1:]], frame.to_dict(as_series=False)
    assert pq.read_table(io.BytesIO(written(frames, "parquet"))).to_pydict() == expected
    assert pa.ipc.open_stream(written(frames, "arrow")).read_all().to_pydict() == expected
    assert pa.ipc.open_file(written(frames, "arrow", arrow_file=True)).read_all().to_pydict() == expected


def test_no_rows_still_give_the_columns():
    frame = pl.DataFrame(schema={"id": pl.String, "prediction": pl.Float32})
    assert written([frame], "csv") == b"id,prediction\n"
    assert pq.read_table(io.BytesIO(written([frame], "parquet"))).column_names == frame.columns
