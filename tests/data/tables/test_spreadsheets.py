"""A file as spreadsheets save it gives the clean result, or an error that names the cause."""

import io

import numpy as np
import pytest

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

import hmrnn_core as hmrnn
from tests.support import cases
from tests.support.tables import symbols_of

HEADER = "id,time,obs,age\n"
ROWS = "1,0.5,2,50\n1,1.0,,50\n1,1.5,0,50\n2,0.5,1,61\n"
CLEAN = HEADER + ROWS
SYMBOLS = [[2, -1, 0], [1]]


@pytest.fixture(params=[pd.read_csv, pl.read_csv], ids=["pandas", "polars"])
def reader(request):
    return request.param


def sequences(frame):
    return hmrnn.Sequences.from_frame(frame, id="id", time="time", value="obs")


def load(reader, text, **options):
    return sequences(reader(io.BytesIO(text.encode()), **options))


HARMLESS = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "header_in_capitals": HEADER.upper() + ROWS,
    "spaces_in_header": HEADER.replace(",", " ,") + ROWS,
    "spaces_after_commas": CLEAN.replace(",", ", "),
    "blank_lines": CLEAN.replace("\n2", "\n\n   \n2") + "\n\n",
    "bare_separators": CLEAN + ",,,\n , , , \n",
    "trailing_separators": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_variants(reader, name):
    data = load(reader, HARMLESS[name])
    assert (symbols_of(data), data.labels, data.step) == (SYMBOLS, None, 0.5)


NAMED = {
    "semicolons": (CLEAN.replace(",", ";"), "separated by semicolons"),
    "tabs": (CLEAN.replace(",", "\t"), "separated by tabs"),
    "title": ("Visits,,,\n,,,\n" + CLEAN, "in row 1, not in the header"),
    "units": (HEADER + "no.,years,class,years\n" + ROWS, "'no.' at row 0.*units"),
    "repeated_header": (CLEAN + CLEAN, "'id' at row 4"),
    "totals": (CLEAN + "Total,3.5,3,211\n", "'Total' at row 4; drop that row of totals"),
    "note": (CLEAN + "From the clinic,,,\n", "at row 4.*drop the row if it holds units, a note"),
    "merged_ids": (CLEAN.replace("1,1.5", ",1.5"), "id column.*row 2; fill it in"),
    "decimal_commas": (HEADER + '1,"0,5",2,50\n', "'0,5' at row 0.*decimal"),
    "stray_time": (CLEAN.replace("1.5", "ca. 1.5"), "'ca. 1.5' at row 2"),
    "error_cell": (CLEAN.replace(",,", ",#VALUE!,"), "'#VALUE!' at row 1"),
    "dates": (HEADER + "1,01/02/2020,2,50\n", "'01/02/2020' at row 0.*format"),
    "misread_mark": ("ï»¿" + CLEAN, "wrong encoding"),
    "empty_row_first": (
        HEADER + ",,,\n" + ROWS.replace("1.5", "1.0"),
        "row [23] and 1.0 at row [23]",
    ),
}


@pytest.mark.parametrize("name", NAMED)
def test_variants_whose_cause_is_named(reader, name):
    text, message = NAMED[name]
    with pytest.raises((TypeError, ValueError), match=message):
        load(reader, text)


def test_old_mac_line_ends():
    text = CLEAN.replace("\n", "\r")
    with pytest.raises(ValueError, match="old Mac line ends"):
        load(pl.read_csv, text)
    assert symbols_of(load(pl.read_csv, text, eol_char="\r")) == SYMBOLS


def test_what_pandas_puts_in_the_index():
    with pytest.raises(ValueError, match="not in the header"):
        load(pd.read_csv, "sep=,\n" + CLEAN)
    with pytest.raises(ValueError, match="reset_index"):
        load(pd.read_csv, CLEAN, index_col="id")


def test_totals_under_any_name(reader):
    rows = "".join(f"P{n},{t},1,50\n" for n in range(12) for t in (0, 1))
    with pytest.raises(ValueError, match="12 at row 24, the sum of the rows above"):
        load(reader, HEADER + rows + "Gesamt,12,24,1200\n")


def test_an_exact_name_wins_and_two_variants_are_refused():
    frame = pd.DataFrame({"id": [1], "time": [0], "OBS": [0], "obs ": [1]})
    assert symbols_of(sequences(frame.assign(obs=2))) == [[2]]
    with pytest.raises(ValueError, match="name one of the columns"):
        sequences(frame)


def test_results_skip_empty_rows(reader):
    data = load(reader, HEADER + "1,0,0,50\n,,,\n1,1,1,50\n")
    model = hmrnn.HMM(*cases.SMALL)
    assert data.to_rows(model.viterbi(data).path).tolist() == [0, -1, 1]
    assert np.isnan(data.to_rows(model.smooth(data))[:, 0]).tolist() == [False, True, False]
    np.testing.assert_array_equal(data.from_rows([5, 6, 7]), [[5, 7]])
