"""Numbers, dates, booleans, categories and ids, in the spellings that people use."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from umbel.client.data import dates, ids, numerals, read_table
from umbel.protocol.errors import InputError


def days(*moment):
    return (datetime(*moment) - datetime(1970, 1, 1)) / timedelta(1)


NUMBERS = {
    "1,234.50": 1234.5,
    "1.234,50": 1234.5,
    "1 234,5": 1234.5,
    "1\N{NARROW NO-BREAK SPACE}234,5": 1234.5,
    "1'234.5": 1234.5,
    "12,34,567.5": 1234567.5,
    "1.234.567": 1234567,
    "0,125": 0.125,
    "$1,234.50": 1234.5,
    "-$5": -5,
    "$-5": -5,
    "($5.25)": -5.25,
    " $ (5.25)": -5.25,
    " $-   ": 0,
    "12,50 €": 12.5,
    "CHF 12.50": 12.5,
    "R$ 12,50": 12.5,
    "12,50 zł": 12.5,
    "5.25-": -5.25,
    "\N{MINUS SIGN}5": -5,
    "\uff11\uff12\uff0e\uff15": 12.5,
    "+5%": 0.05,
    "12,3 %": 0.123,
    "1E+02%": 1,
    "1,5E-03": 0.0015,
}
DATES = {
    **dict.fromkeys(
        [
            *["2024-03-15", "2024/3/15", "15/03/2024", "3/15/2024", "3/15/24", "15.03.2024", "15.03.24"],
            *["15-Mar-24", "15 March 2024", "15MAR2024", "March 15th, 2024", "Friday, March 15, 2024"],
            *["2024年3月15日", "2024. 3. 15."],
        ],
        days(2024, 3, 15),
    ),
    **dict.fromkeys(
        [
            *["2024-03-15 18:30", "2024-03-15T18:30:00.000Z", "2024-03-15T13:00:00-05:30"],
            *["3/15/2024 6:30 PM", "Mar 15, 2024 at 6:30\N{NARROW NO-BREAK SPACE}p.m."],
        ],
        days(2024, 3, 15, 18, 30),
    ),
    **dict.fromkeys(["2024-03", "03/2024", "March 2024", "01.03.2024"], days(2024, 3, 1)),
    "12/31/69": -1,
    "12:00 AM": 0,
    "18:00:00": 0.75,
}


@pytest.mark.parametrize("cell", NUMBERS)
def test_a_number(column, cell):
    np.testing.assert_array_equal(column(cell, "3", "").values, [NUMBERS[cell], 3, np.nan])


@pytest.mark.parametrize("cell", DATES)
def test_a_date(column, cell):
    found = column(cell, "1970-01-02", "")
    assert found.kind == "date"
    np.testing.assert_allclose(found.values, [DATES[cell], 1, np.nan], rtol=0, atol=1e-9)


@pytest.mark.parametrize("gap", ["", " ", "NA", "n/a", "#N/A", "NaN", "NULL", "None", "\\N", "?", "-", "."])
def test_an_empty_cell(column, gap):
    np.testing.assert_array_equal(column("1.5", gap, "2").values, [1.5, np.nan, 2])


def test_one_clear_cell_settles_its_column(column):
    assert column("1,234", "5,5").values.tolist() == [1.234, 5.5]
    assert column("1,234", "5.5").values.tolist() == [1234, 5.5]
    assert column("01/02/2024", "13/02/2024").values[0] == days(2024, 2, 1)
    assert column("01/02/2024", "02/13/2024").values[0] == days(2024, 1, 2)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a;b\n1.234;0,5\n", 1234),
        ("a;b\n1.234;0.5\n", 1.234),
        ('a,b\n"1,234",0.5\n', 1234),
        ('a,b\n1.234,"0,5"\n', 1234),
        ('a,b,c\n1.234,"1,2",0.5\n', 1.234),
        ("a,b\n1.234,5\n", 1.234),
        ("a,b\n" + '"1,234",5\n' * 2000 + "1,0.5\n", 1234),
        ("a;b\n" + "1.234;5\n" * 2000 + "1;0,5\n", 1234),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_columns_settle_the_decimal_mark(saved, text, value):
    assert read_table(saved(text))["a"].values[0] == value


def test_columns_that_disagree_settle_nothing(saved):
    with pytest.raises(InputError, match=r"column 'c': '1,234' could be 1\.234 or 1234"):
        read_table(saved("a;b;c\n1.10;0,5;1,234\n"))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "2", "many"], "line 4, column 'x': 'many' is not a number"),
        (["1", "many"], "line 3, column 'x': 'many' is not a number"),
        (["1", "2", "", "(-3)"], "line 5, column 'x': '.-3.' is not a number"),
        (["5", "1,234"], "line 3, column 'x': '1,234' could be 1.234 or 1234"),
        (["1,5", "2.5"], "line 3, column 'x': '2.5' does not have the column's decimal mark"),
        (["$1e999"], "line 2, column 'x': the number is infinite"),
        (["01/02/2024"], "line 2, column 'x': '01/02/2024' could have the day or the month first"),
        (["13/02/2024", "02/13/2024"], "line 3.*does not have the column's order of day and month"),
        (["2023-01-01", "2023-01-02", "2023-02-29"], "line 4, column 'x': '2023-02-29' is not a date"),
        (["31/01/85", "31/01/55"], "line 3, column 'x': '31/01/55' could be in the 1900s or the 2000s"),
        ([f"{weight}.5 kg" for weight in range(30)], "line 2, column 'x': '0.5 kg' is a number with a unit"),
        ([f"{day}. März 2024" for day in range(1, 30)], "line 2.*is not a date that Umbel can read"),
    ],
)
def test_a_doubtful_cell_is_refused(column, cells, cause):
    with pytest.raises(InputError, match=cause):
        column(*cells)


def test_booleans(column):
    found = column("TRUE", "false", "Yes", " n ", "1", "")
    assert found.kind == "boolean"
    np.testing.assert_array_equal(found.values, [1, 0, 1, 0, 1, np.nan])


@pytest.mark.parametrize(
    "cells",
    [
        ["T", "Y"],
        ["F", "M"],
        ["36 months", "60 months"],
        ["1.2.10", "1.3.10"],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABCF"],
        [f"10.0.0.{host}" for host in range(30)],
    ],
)
def test_codes_stay_distinct_categories(column, cells):
    found = column(*cells)
    assert (found.kind, found.categories, found.values.tolist()) == ("category", cells, [*range(len(cells))])


def test_categories_ignore_case_and_spaces(column):
    found = column("New York", "NA", " new  york", "", "Zürich", "ZU\N{COMBINING DIAERESIS}RICH")
    assert (found.categories, found.values.tolist()) == (["New York", "", "Zürich"], [0, 1, 0, 1, 2, 2])


@given(
    st.lists(st.integers(-(10**14), 10**14), min_size=1),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "EUR {}"]),
)
def test_any_amount_is_read_exactly(cents, marks, dress):
    cells = [dress.format(f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks))) for amount in cents]
    assert numerals.readings(cells)[marks[1]].tolist() == [amount / 100 for amount in cents]


@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), min_size=1),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %I:%M:%S.%f %p", "%a, %d %B %Y %H:%M:%S.%f"]),
)
def test_any_moment_is_read(moments, pattern):
    found = dates.readings([moment.strftime(pattern) for moment in moments])[dates.DAY_FIRST]
    expected = [(moment - datetime(1970, 1, 1)) / timedelta(1) for moment in moments]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def test_many_distinct_cells_keep_their_places():
    cells = [f"{number:,}" for number in range(70_000)]
    assert numerals.readings(cells)["."].tolist() == list(range(70_000))


def read_ids(saved, *cells):
    return ids(read_table(saved("id,x\n" + "".join(f"{cell},1\n" for cell in cells)), ["id"]), "id")


def test_ids_are_text(saved):
    cells = ["007", "7", "440000000000000001", "440000000000000002", "12e45", "a", "A"]
    assert read_ids(saved, *cells) == cells
    assert read_ids(saved, " 7 ", '="007"', "e\N{COMBINING ACUTE ACCENT}") == ["7", "007", "é"]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "4.4E+17"], "line 3, column 'id': the id '4.4E.17' was rounded by a spreadsheet"),
        (['"4,4E+17"', '"4,4E+17"'], "line 2.*rounded by a spreadsheet"),
        (["a", "b", " a"], "the id 'a' is on line 2 and again on line 4"),
        (["a", ""], "line 3, column 'id': the id is empty"),
        (["a", "NULL"], "line 3, column 'id': the id is empty"),
        (["a", "Total"], "line 3, column 'id': 'Total' is not an id"),
    ],
)
def test_bad_ids(saved, cells, cause):
    with pytest.raises(InputError, match=cause):
        read_ids(saved, *cells)
