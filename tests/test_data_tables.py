"""Tables as people save them: the clean file's result, or the cause and the line."""

import csv
import gzip
import io
from datetime import datetime
from pathlib import Path

import pandas
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from estimators import ConfigurationError, Dataset, DataType, EstimatorWarning, PromoteHeadersBehavior
from tests.test_data import write

CLEAN = 'id,name,score,ok,day\n1,Zoë,0.5,true,2020-01-02\n2,"Lee, J",1e3,false,2020-03-04\n'
EXPECTED = {
    "id": [1, 2],
    "name": ["Zoë", "Lee, J"],
    "score": [0.5, 1000],
    "ok": [True, False],
    "day": [datetime(2020, 1, 2), datetime(2020, 3, 4)],
}
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no last line break": CLEAN.rstrip().encode(),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n \n,,,,\n")).encode(),
    "spacing": CLEAN.replace(",", " , ").replace("Lee ,  J", "Lee, J").encode(),
    "trailing separator": CLEAN.replace("\n", ",\n").encode(),
    "semicolons": CLEAN.replace(",", ";").replace("Lee;", "Lee,").encode(),
    "sep line": ("sep=|\n" + CLEAN.replace(",", "|").replace("Lee|", "Lee,")).encode(),
    "letter case": CLEAN.replace("true", "TRUE").replace("1e3", "1E3").encode(),
}


def read(data, **options):
    Path("t.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return columns(Dataset.Tabular.from_delimited_files("t.csv", **options))


def columns(dataset, **options):
    frame = dataset.to_pandas_dataframe(**options)
    return {name: [None if pandas.isna(value) else value for value in frame[name]] for name in frame}


@pytest.mark.filterwarnings("error::estimators.EstimatorWarning")
@pytest.mark.parametrize("form", SAVED)
def test_the_clean_files_result(form):
    assert read(SAVED[form]) == EXPECTED


def test_windows_paths_and_folders_with_spaces_accents_and_brackets():
    write({"Données [2020]/my table.csv": CLEAN})
    Path("Données [2020]/packed.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for path in ("Données [2020]\\my table.csv", "Données [2020]/*.csv", "Données [2020]/*.gz"):
        assert columns(Dataset.Tabular.from_delimited_files(path)) == EXPECTED


@pytest.mark.parametrize(
    ("data", "words", "fix", "result"),
    [
        ("a\n1\né\n".encode("cp1252"), "line 3: the text is not utf-8", {"encoding": "windows1252"}, {"a": ["1", "é"]}),
        ("Sales\n\na,b\n1,2\n", "line 3: the row has 2 values.*\n.*skip_rows", {"skip_rows": 1}, {"a": [1], "b": [2]}),
        ("a;b\n1,5;2\n", "line 2: '1,5'.*\n.*decimal", {"decimal": ","}, {"a": [1.5], "b": [2]}),
        ('a\n1\n"1,234"\n', "line 3: '1,234'", {"infer_column_types": False}, {"a": ["1", "1,234"]}),
        ("a\n$5\n", "line 2: '\\$5'", {"set_column_types": {"a": DataType.to_string()}}, {"a": ["$5"]}),
        (
            'a,b\n"x\r\ny",2\n',
            "line 2: a quoted value runs on",
            {"support_multi_line": True},
            {"a": ["x\ny"], "b": [2]},
        ),
        ("1,1\n2,3\n", "line 1: two columns are named", {"header": False}, {"Column1": [1, 2], "Column2": [1, 3]}),
        ("a,b\n1,2\n3\n", "line 3: the row has 1 values", None, None),
        ("a,b\n1,2\na,b\n", "line 3: the header is repeated", None, None),
        ('a,b\n1,2\n"3,4\n', "line 3: the row cannot be read", None, None),
        ("\n", "line 1: the file is empty", None, None),
        (b"PK\x03\x04...", "workbook", None, None),
    ],
)
def test_the_cause_and_the_line_and_that_the_fix_works(data, words, fix, result):
    with pytest.raises(ConfigurationError, match=f"t.csv, .*{words}"):
        read(data)
    if fix:
        assert read(data, **fix) == result


def test_nothing_is_guessed():
    assert read("a,b\n\u22121,-9223372036854775808\n") == {"a": [-1], "b": [-(2**63)]}
    assert read("zip,big,n,s\n01234,12345678901234567890,NA,NA\n10115,1,2,x\n") == {
        "zip": ["01234", "10115"],
        "big": ["12345678901234567890", "1"],
        "n": [None, 2],
        "s": ["NA", "x"],
    }
    with pytest.warns(EstimatorWarning, match="line 2: '01/02/2024'.*to_datetime"):
        assert read("d\n01/02/2024\n") == {"d": ["01/02/2024"]}
    assert read("d\n01/02/2024\n", set_column_types={"d": DataType.to_datetime("%d/%m/%Y")})["d"][0].month == 2
    with pytest.warns(EstimatorWarning, match=r"line 5: '\?'.*is no number"):
        read("n\n1\n2\n3\n?\n")


def test_a_value_that_does_not_fit_its_type():
    write({"t.csv": "n\n1\nx\n"})
    table = Dataset.Tabular.from_delimited_files("t.csv", set_column_types={"n": DataType.to_long()})
    with pytest.warns(EstimatorWarning, match="line 3: 'x'"):
        assert columns(table) == {"n": [1, None]}
    with pytest.raises(ConfigurationError, match="line 3: 'x'"):
        table.to_pandas_dataframe(on_error="fail")


def test_several_files_with_their_paths_and_partitions():
    write({"d/uk/2020/01/a.csv": "x,y\n1,2\n", "d/us/2021/02/a.csv": "y,x\n4,3\n"})
    make = Dataset.Tabular.from_delimited_files
    table = make("d", include_path=True, partition_format="/{land}/{month:yyyy/MM}/a.csv")
    found = columns(table.drop_columns("y"))
    assert [path[-16:] for path in found.pop("Path")] == ["uk/2020/01/a.csv", "us/2021/02/a.csv"]
    assert found == {"x": [1, 3], "land": ["uk", "us"], "month": [datetime(2020, 1, 1), datetime(2021, 2, 1)]}
    assert columns(table.skip(1).keep_columns(["y"])) == {"y": [4]}
    write({"d/z.csv": "x,z\n5,6\n"})
    with pytest.raises(ConfigurationError, match=r"z\.csv, line 1: the columns are"):
        columns(make("d"))
    assert columns(make("d", header=PromoteHeadersBehavior.COMBINE_ALL_FILES_HEADERS))["z"] == [None, None, 6]


def test_parquet_and_json_lines():
    pandas.DataFrame({"a": [1, 2]}).to_parquet("t.parquet")
    as_text = {"a": DataType.to_string()}
    assert columns(Dataset.Tabular.from_parquet_files("t.parquet", set_column_types=as_text)) == {"a": ["1", "2"]}
    Path("t.jsonl").write_bytes('{"a": "é"}\r\n\r\n[1]\r\n'.encode("utf-16"))
    with pytest.raises(ConfigurationError, match="line 3: this is not a JSON object"):
        columns(Dataset.Tabular.from_json_lines_files("t.jsonl"))
    with pytest.warns(EstimatorWarning, match="line 3"):
        assert columns(Dataset.Tabular.from_json_lines_files("t.jsonl", invalid_lines="drop")) == {"a": ["é"]}


def test_a_registered_dataframe_reads_back(workspace):
    given = EXPECTED | {"text": [' 1,5 "x"\n;', "007"], "score": [0.1 + 0.2, None]}
    Dataset.Tabular.register_pandas_dataframe(pandas.DataFrame(given), workspace.get_default_datastore(), "frame")
    assert columns(workspace.datasets["frame"]) == given


WORDS = st.text("abcé漢 ,;|\"'\t0", max_size=6).map(lambda text: f"w{text}w")
CELLS = [st.integers(-(2**53), 2**53), st.floats(allow_nan=False), st.booleans(), WORDS]


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 5))
    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=2, max_size=4))
    return {f"column {n}": draw(st.lists(kind, min_size=rows, max_size=rows)) for n, kind in enumerate(kinds)}


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    table=tables(),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    padding=st.sampled_from(["", " ", "  ", "\xa0"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
)
def test_any_table_reads_back_however_it_was_saved(table, separator, quoting, padding, ending, encoding):
    def cell(value):
        text = io.StringIO()
        csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="").writerow([value])
        return padding + text.getvalue() + padding

    rows = [list(table), *zip(*table.values(), strict=True)]
    assert read(ending.join(separator.join(map(cell, row)) for row in rows).encode(encoding)) == table


@pytest.mark.filterwarnings("ignore::estimators.EstimatorWarning")
@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary(max_size=30) | st.text('a1,;." \n\r-e\0/:', max_size=30))
def test_any_bytes_are_read_or_refused_with_a_line(data):
    try:
        assert len({len(values) for values in read(data).values()}) == 1
    except ConfigurationError as error:
        assert "t.csv, line " in error.message and error.hint


def test_long_numbers_beside_a_gap_are_not_rounded():
    write({"ids.csv": "id,v\n9007199254740993,1\n,2\n", "ids.jsonl": '{"id": 9007199254740993}\n{"id": null}\n'})
    for table in (Dataset.Tabular.from_delimited_files("ids.csv"), Dataset.Tabular.from_json_lines_files("ids.jsonl")):
        assert table.to_pandas_dataframe()["id"].tolist() == [9007199254740993, None]


def test_a_time_that_pandas_cannot_hold_is_not_dropped_unsaid():
    write({"days.csv": "day\n2020-01-01\n9999-12-31\n"})
    with pytest.warns(EstimatorWarning, match="line 3: pandas cannot hold"):
        Dataset.Tabular.from_delimited_files("days.csv").to_pandas_dataframe()


def test_a_registered_frame_keeps_columns_with_gaps(workspace):
    columns = {
        "flag": [True, None, False],
        "id": pandas.array([2**53 + 1, None, 1], dtype="Int64"),
        "huge": pandas.Series([2**64 - 1, 1, 2], dtype="uint64"),
    }
    table = Dataset.Tabular.register_pandas_dataframe(pandas.DataFrame(columns), workspace.get_default_datastore(), "t")
    assert table.to_pandas_dataframe().to_dict("list") == {
        "flag": [True, None, False],
        "id": [2**53 + 1, None, 1],
        "huge": [str(2**64 - 1), "1", "2"],
    }
