import gzip
import json
from datetime import UTC, datetime

import polars as pl
import pytest

from reputed.errors import ReputedError
from stream_app.codec.layouts import CATALOG, RATINGS
from stream_app.files.headers import FileOptions
from stream_app.files.reader import read_events
from tests.events import SETTINGS

CLEAN = "user_id,service_id,score,time\n007,a,4.5,2024-01-31\nu2,b,1,2024-02-01\n"
ROWS = [("007", "a", 4.5, 1706659200_000000), ("u2", "b", 1.0, 1706745600_000000)]
POSITIONS = ["user_id", "service_id", "score", "time"]


@pytest.fixture
def read(tmp_path):
    def read(content, layout=RATINGS, **options):
        path = tmp_path / "ratings"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_events(path, layout, FileOptions(**options), SETTINGS)

    return read


def dated(first, second):
    return CLEAN.replace("2024-01-31", first).replace("2024-02-01", second)


def renamed(header):
    return header + CLEAN[CLEAN.index("\n") :]


VARIANTS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "decimal comma": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "title and empty rows": "Ratings, by user\n\n" + CLEAN.replace("\nu2", "\n,,,\n\nu2") + "\n\n",
    "usual names": renamed("User ID,placeID,RATING,Timestamp"),
    "epochs": dated("1706659200", "1706745600000"),
    "day first": dated("31/01/2024", "01/02/2024"),
    "month first": dated("1/31/24 12:00 AM", "2/1/24 12:00 AM"),
    "dots": dated("31.01.2024 00:00", "01.02.2024 00:00"),
    "month names": dated("31 Jan 2024", '"February 1, 2024"'),
    "zones": dated("2024-01-31T01:00:00+01:00", "2024-02-01 00:00:00 UTC"),
    "digits": dated("20240131", "20240201"),
    "spreadsheet days": dated("45322", "45323"),
    "json lines": '{"userId":"007","item":"a","stars":4.5,"date":"2024-01-31","x":{"y":[1]}}\n\n'
    '{"userId":"u2","item":"b","stars":1,"date":1706745600}\n',
    "json array": json.dumps(
        [dict(zip(POSITIONS, (*r[:3], r[3] / 1e6), strict=True)) for r in ROWS], indent=1
    ),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, name):
    assert read(VARIANTS[name]).select(POSITIONS).rows() == ROWS


@pytest.mark.parametrize("header", ["", "who,what,x,how good,when\n", "A title\n"])
def test_columns_can_be_named_by_position(read, header):
    content = header + "007,a,x,4.5,2024-01-31\nu2,b,x,1,2024-02-01\n"
    assert (
        read(content, columns=[*POSITIONS[:2], "_", *POSITIONS[2:]]).select(POSITIONS).rows()
        == ROWS
    )


def test_rename_settles_two_likely_columns(read):
    content = "user,seller,product,score\nu,s,p,3\n"
    with pytest.raises(ReputedError, match="both 'seller' and 'product' could be service_id"):
        read(content)
    assert read(content, rename={"Product": "service_id"})["service_id"].to_list() == ["p"]
    content = "User ID,user_id,item,score\na,b,s,3\n"
    assert read(content, rename={"user_id": "user_id"})["user_id"].to_list() == ["b"]


def test_parquet_keeps_its_types(read, tmp_path):
    when = [datetime(2024, 1, 31, tzinfo=UTC), None]
    table = {
        "user": [7.0, 8.0],
        "item": [1, 2],
        "rating": [4, 5],
        "date": when,
        "aspects": [{"food": 2}, None],
    }
    pl.DataFrame(table).write_parquet(tmp_path / "source")
    events = read((tmp_path / "source").read_bytes()).sort("user_id")
    assert events.select(*POSITIONS, "aspects").rows() == [
        ("7", "1", 4.0, ROWS[0][3], '{"food":2.0}'),
        ("8", "2", 5.0, 0, None),
    ]


def test_a_row_with_no_time_has_an_unknown_one(read):
    assert read("user,item,score\nu,a,5\nu,a,1\n")["time"].to_list() == [0, 0]


def test_an_ambiguous_date_is_refused_until_its_order_is_given(read):
    content = dated("01/02/2024", "01/02/2024")
    with pytest.raises(ReputedError, match=r"'01/02/2024'.*--dates day-first"):
        read(content)
    assert read(content, dates="day-first")["time"][0] == ROWS[1][3]


@pytest.mark.parametrize("usual", ["20240131", "45322", "1706659200", "2024-01-31", "31.01.2024"])
@pytest.mark.parametrize(
    ("odd", "time"),
    [
        ("0", 0),
        ("20240201", ROWS[1][3]),
        ("45323", ROWS[1][3]),
        ("1706745600", ROWS[1][3]),
        *((bad, None) for bad in ("20240231", "2024013", "7", "-1", "soon", "01/02/2024")),
    ],
)
def test_one_cell_never_changes_how_the_others_are_read(read, usual, odd, time):
    content = f"user,item,score,time\na,s,3,{usual}\nb,s,3,{odd}\nc,s,3,{usual}\n"
    times = dict(read(content, skip_bad_rows=True)["user_id", "time"].iter_rows())
    assert [times.get(user) for user in "abc"] == [ROWS[0][3], time, ROWS[0][3]]
    if time is None:
        with pytest.raises(ReputedError, match="line 3: time"):
            read(content)


def test_the_order_of_day_and_month_goes_by_most_rows(read):
    days = ["03/13/2024"] * 4 + ["03/02/2024"] * 6 + ["14/03/2024", "15/03/2024"]
    content = "user,item,score,time\n" + "".join(f"{u},s,3,{day}\n" for u, day in enumerate(days))
    times = read(content, skip_bad_rows=True)["time"].cast(pl.Datetime("us"))
    assert times.dt.month().to_list() == [3] * 10


@pytest.mark.parametrize("rows", [1, 9, 70_000])
def test_a_column_that_counts_the_rows_is_seconds(read, rows):
    content = "user,item,score,time\n" + "".join(f"{n},s,3,{n + 1}\n" for n in range(rows))
    assert read(content)["time"].to_list() == [(n + 1) * 10**6 for n in range(rows)]


@pytest.mark.parametrize("place", [0, 20_000])
def test_a_huge_cell_is_one_bad_row(read, place):
    rows = [f"u{number},s,3,fine" for number in range(20_000)]
    rows.insert(place, f'huge,s,3,"{"word " * 2_000_000}"')
    events = read("\n".join(["user,item,score,text", *rows]), skip_bad_rows=True)
    assert len(events) == 20_000


def test_bad_rows_are_shown_by_line_and_left_out_only_on_request(read, caplog):
    content = (
        'user,item,score,text\nu,a,5,"two\nlines"\n\nu,b,great,\n,c,3,\nu,d,4,5,oops\nu,e,9,\n'
    )
    with pytest.raises(ReputedError) as refusal:
        read(content)
    for expected in (
        "4 of 5 rows",
        "line 5: score",
        "line 6: user_id",
        "line 7: more than 4",
        "line 8: score",
    ):
        assert expected in str(refusal.value)
    assert read(content, skip_bad_rows=True)["service_id"].to_list() == ["a"]
    assert "4 of 5 rows" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("user,item,score\n", "no rows"),
        ("1,2,3\n", "--columns"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be read"),
        (b"PAR1 and no more", "cannot be read"),
        ('{"user":true,"item":1,"score":3}', "line 1: user_id"),
        ('[{"x":' + "[" * 300 + "]" * 300 + "}]", "line 1: .* more than 200 levels"),
        # Past what the interpreter's stack holds.
        ('[{"x":' + "[" * 2_000_000 + "]" * 2_000_000 + "}]", "nested too deeply"),
    ],
    ids=range(9),
)
def test_a_bad_file_gets_its_cause(read, content, cause):
    with pytest.raises(ReputedError, match=cause):
        read(content)


def test_a_catalog_can_be_a_table(read):
    events = read("Type,user,item,status,grade\nModeration,u,a,Blocked,\nlabel,,a,,4\n", CATALOG)
    assert [json.loads(body) for body in events["body"]] == [
        {"type": "moderation", "user_id": "u", "service_id": "a", "status": "blocked"},
        {"type": "label", "service_id": "a", "grade": 4},
    ]


def test_a_file_of_retractions_needs_no_scores(read):
    assert read("user,item,retracted\nu,a,yes\n")["retracted"].to_list() == [True]


def test_a_time_of_zero_ties_as_it_does_in_the_stream(read):
    assert read("user,item,score,time\nu,a,5,0\nu,a,1,0\n")["updated_at"].to_list() == [0, 0]
