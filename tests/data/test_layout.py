"""However a table was saved, it reads as the clean one does, or the message names the cause."""

import csv
import io
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from umbel.client.data import layout, lines, read_table, scan
from umbel.protocol.errors import InputError

CLEAN = "customer_id,income,city\n007,1250.5,Zürich\n7,-0.25,New York\n8,,Oslo\n"
HEAD, *ROWS = CLEAN.splitlines()
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1250.5", '"1.250,5"').replace("-0.25", '"-0,25"'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Customers, March; final\n\n" + CLEAN,
    "padded title": "Customers,,\nExported,2024-03-01,\n,,\n" + CLEAN,
    "header in another case": CLEAN.replace(HEAD, "Customer ID, INCOME ,City"),
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": "".join('"' + row.replace(",", '", "') + '"\n' for row in [HEAD, *ROWS]),
    "empty columns": "".join(f",{row},,\n" for row in [HEAD, *ROWS]),
    "row numbers": "".join(f"{at},{row}\n" for at, row in zip(["", 0, 1, 2], [HEAD, *ROWS], strict=True)),
    "line break in the header": CLEAN.replace("customer_id", '"customer\nid"'),
}
reusing_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("expect", [[], ["customer_id"]])
def test_a_file_as_people_save_it(saved, how, expect):
    table = read_table(saved(SAVED[how]), ["customer_id"], expect)
    assert len(table.columns) == 3
    assert table.text("customer_id") == ["007", "7", "8"]
    np.testing.assert_array_equal(table["income"].values, [1250.5, -0.25, np.nan])
    assert table.text("city") == ["Zürich", "New York", "Oslo"]


def workbook():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), 'not UTF-8.*Save it as "CSV UTF-8"'),
        (CLEAN.replace("ü", "u").encode("utf-16-le"), "not UTF-8"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (workbook(), "is a workbook"),
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("1,2.5,3\n4,5,6\n", "line 1 holds numbers where column names should be"),
        (CLEAN.replace("customer_id", "customer"), "no column 'customer_id'. Did you mean 'customer'"),
        (CLEAN.replace("city", "Income"), "two columns are named 'Income'"),
        (CLEAN.replace("income", ""), "line 2: '1250.5' is in column 2, which has no name"),
        (CLEAN + "9,1\n", "line 5: the row ends before column 'city'"),
        (CLEAN + "9,1,Bonn,DE\n", "line 5: 'DE' comes after the last column, 'city'"),
        (CLEAN + '9,1,"Bonn\n10,2,Rome\n', 'line 5: a cell opens with " and is not closed'),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_refusal_names_the_file_and_the_cause(saved, content, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        read_table(saved(content), expect=["customer_id"])


def test_what_is_not_a_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,2", "the row ends before column 'c'"),
        ("1,2,3,4", "'4' comes after the last column"),
        ("1,two,3", "column 'b': 'two' is not a number"),
        ("1,1_0,3", "column 'b': '1_0' is not a number"),
        ("1,#DIV/0!,3", "column 'b': '#DIV/0!' is not a number"),
        ("1,inf,3", "column 'b': the number is infinite"),
        ("a,b,c", "column 'a': 'a' is not a number"),
    ],
)
def test_a_fault_far_down_is_found_on_its_line(saved, row, cause):
    body = "1,2.5,3\n\n" * 3000
    with pytest.raises(InputError, match=f"line 6003[,:] {cause}"):
        read_table(saved(f"Title\na,b,c\n{body}{row}\n{body}"))


def test_lines_are_counted_through_quoted_line_breaks(saved):
    table = read_table(saved('a,note\n1,"two\n\nlines, ""quoted"""\n2,plain\n'), ["note"])
    assert table.text("note") == ['two\n\nlines, "quoted"', "plain"]
    assert table.lines.tolist() == [2, 5]


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (lines, "MAX_FILE_BYTES", 100),
        (lines, "MAX_LINE_CHARACTERS", 10),
        (layout, "MAX_COLUMNS", 2),
        (scan, "MAX_ROWS", 100),
    ],
)
def test_limits(saved, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match="limit"):
        read_table(saved(HEAD + f"\n{ROWS[0]}" * 200))


@settings(reusing_tmp_path, max_examples=150)
@given(
    rows=st.lists(
        st.tuples(
            st.text('ab1.,;|\t "\né', max_size=6),
            st.none() | st.floats(allow_nan=False, allow_infinity=False),
            st.none() | st.integers(-(10**9), 10**9),
        ),
        max_size=30,
    ),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", ",,"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    gap=st.sampled_from(["", "NA", "null", "-", "."]),
    block=st.integers(1, 200),
)
def test_what_the_csv_module_writes_is_read_back(saved, monkeypatch, rows, dialect, quoting, gap, block):
    """Small blocks put every cell through both the quick parser and the careful one."""
    monkeypatch.setattr(scan, "_FIRST_BLOCK", block)
    monkeypatch.setattr(scan, "_BLOCK", block)
    monkeypatch.setattr(scan, "_BLOCK_A_COLUMN", 1)
    rows = [*rows, ("last", 0.5, 1)]
    file = io.StringIO()
    writer = csv.writer(file, delimiter=dialect[0], quoting=quoting)
    writer.writerow(["id", "real", "note", "whole"])
    for at, (note, *numbers) in enumerate(rows):
        real, whole = (gap if value is None else repr(value).replace(".", dialect[1]) for value in numbers)
        writer.writerow([f"r{at}", real, note, whole])
    table = read_table(saved(file.getvalue()), ["id", "note"], ["id"])
    notes, reals, wholes = zip(*rows, strict=True)
    assert table.text("note") == [note.strip() for note in notes]
    np.testing.assert_array_equal(table["real"].values, np.array(reals, float))
    np.testing.assert_array_equal(table["whole"].values, np.array(wholes, float))


@settings(reusing_tmp_path, max_examples=300)
@given(
    st.binary(max_size=40) | st.text('a1e09.,;-/:$%() "\t\r\n\u0663\xa0', max_size=60).map("a,b\n".__add__)
)
def test_any_file_gives_a_table_or_a_refusal(saved, content):
    try:
        table = read_table(saved(content))
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert all(len(table[name].values) == table.rows for name in table.columns)
