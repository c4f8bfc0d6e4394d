"""The file of predictions."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from umbel.client.data import prediction_columns, write_predictions
from umbel.client.data.predictions import csv_bytes
from umbel.protocol.errors import InputError


def cells(columns, delimiter=","):
    return list(csv.reader(io.StringIO(csv_bytes(columns).decode(), newline=""), delimiter=delimiter))


def test_the_file(tmp_path):
    columns = prediction_columns(np.array([[0.25, 0.75], [1, 0]], np.float32), ["=1+1", "a, b"])
    write_predictions(tmp_path / "p.csv", {"id": ["007", "@me"]} | columns)
    assert (tmp_path / "p.csv").read_text().splitlines() == [
        'id,prediction,p_=1+1,"p_a, b"',
        '007,"a, b",0.25,0.75',
        "'@me,'=1+1,1,0",
    ]


def test_negative_numbers_and_plain_text_are_left_alone():
    texts = ["-1", "-2.5", "a-b", "50%s", 'say "hi"', "two\nlines", "Zürich", "<script>"]
    assert [row[0] for row in cells({"id": texts})[1:]] == texts


@given(st.lists(st.text('=+-@a ,;"\t\r\n', min_size=1), min_size=1), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_expects(texts, delimiter):
    columns = {"id": texts, f"={texts[0]}": np.array(texts)}
    assert [row[1].replace("'", "") for row in cells(columns)[1:]] == texts
    for row in cells(columns, delimiter):
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)


def test_many_rows_keep_their_order_and_every_bit():
    values = np.random.default_rng(0).normal(size=140_000).astype(np.float32)
    rows = np.array(cells({"row": np.arange(len(values)), "prediction": values})[1:], np.float32)
    np.testing.assert_array_equal(rows, np.c_[np.arange(len(values)), values])


def test_a_file_that_cannot_be_written(tmp_path):
    with pytest.raises(InputError, match=r"Cannot write .*p\.csv: No such file"):
        write_predictions(tmp_path / "absent" / "p.csv", {"prediction": [1]})
