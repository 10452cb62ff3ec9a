"""Values and ids as they are typed: they read as clean ones, or raise with advice that works."""

import numpy as np
import pytest

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

import hmrnn_core as hmrnn
from tests.support import cases
from tests.support.tables import names_of, read, symbols_of


def in_table(table, values, declared=False, **options):
    if declared and table is pd.DataFrame:
        values = pd.Categorical(values)
    elif declared:
        values = pl.Series(values).cast(pl.String).cast(pl.Categorical)
    return read(table, range(len(values)), values, **options)


def in_list(values, declared=False, **options):
    return hmrnn.Sequences([values], labels=sorted(set(values)) if declared else None, **options)


@pytest.fixture(params=["pandas", "polars", "list"])
def values(request):
    """Reads one sequence of values, from a table or from a list."""
    if request.param == "list":
        return in_list
    table = pd.DataFrame if request.param == "pandas" else pl.DataFrame
    return lambda *arguments, **options: in_table(table, *arguments, **options)


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def table(request):
    return request.param


@pytest.mark.parametrize("blank", ["", " ", "\t", "\u00a0", "\u200b"], ids=ascii)
def test_blanks_are_missing(values, blank):
    numbers = values(["10", blank, "2"])
    assert (numbers.labels, symbols_of(numbers)) == (None, [[10, -1, 2]])
    assert names_of(values(["low", blank, "high"])) == [["low", None, "high"]]


@pytest.mark.parametrize(
    "mark", [".", "NA", "?", "n/a", "-", "NULL", "nan", "None", "#N/A", "#DIV/0!", ".a", " NA"]
)
def test_text_for_missing(values, mark):
    for given, labels in ((["0", mark, "1"], None), (["no", mark, "yes"], ("no", "yes"))):
        with pytest.raises(ValueError, match=r"at (row|sequence 0, step) 1, .*missing=\[") as error:
            values(given)
        assert f"missing=[{mark!r}]" in str(error.value)
        data = values(given, missing=[mark])
        assert (data.labels, symbols_of(data)) == (labels, [[0, -1, 1]])
        assert names_of(values(given, declared=True)) == [given]


@pytest.mark.parametrize(
    "labels", [["+", "-"], ["none", "mild"], ["A", "A+", "A-"], ["01", "10"], ["a", "b", "1"]]
)
def test_ordinary_labels_pass(values, labels):
    assert names_of(values(labels)) == [labels]


def test_a_stray_cell_among_numbers(values):
    given = ["0", "1", "refused", "1"]
    with pytest.raises(ValueError, match=r"'refused' at .* 2, among numbers"):
        values(given)
    assert symbols_of(values(given, missing="refused")) == [[0, 1, -1, 1]]
    with pytest.raises(ValueError, match=r"'1,0' at .* 0, a number with a comma"):
        values(["1,0", "2,0"])


def test_missing_matches_numbers_however_they_are_stored(values):
    for given in ([0, 99, 1], [0.0, 99.0, 1.0], ["0", " 99", "1"]):
        for missing in (99, [99.0, "."], {"99"}, np.array([99]), [None, np.nan, 99]):
            data = values(given, missing=missing)
            assert (data.n_symbols, symbols_of(data)) == (2, [[0, -1, 1]])
    with pytest.raises(TypeError, match="missing has"):
        values([0], missing={"v": 99})


def test_a_part_of_a_column_that_has_no_mark_reads_as_the_rest(values):
    assert symbols_of(values(["2", "10"], missing=["."])) == [[2, 10]]


def test_missing_takes_a_category_away(table):
    data = in_table(table, ["a", "?", "b", ""], declared=True, missing=["?"])
    assert (data.labels, symbols_of(data)) == (("a", "b"), [[0, -1, 1, -1]])


@pytest.mark.parametrize("variant", ["low ", "Low", "low.", "\uff4cow", "low\0"], ids=ascii)
def test_near_duplicate_labels(values, variant):
    given = ["high", "low", variant]
    with pytest.raises(ValueError, match=r"'low' at (row|sequence 0, step) 1") as error:
        values(given)
    assert repr(variant) in str(error.value)
    assert names_of(values(given, declared=True)) == [given]


@pytest.mark.parametrize("pair", [["P1", "P1 "], ["P1", "p1"], ["007", "7"], [1, "1"], [1.0, "1"]])
def test_near_duplicate_ids(pair):
    with pytest.raises(ValueError, match=r"id column.*row [01] and .*row [01].*categorical"):
        read(pd.DataFrame, [0, 1], ids=pair)
    assert len(read(pd.DataFrame, [0, 1], ids=pd.Categorical(pair))) == 2


def test_ids_that_are_blank_or_rounded(table):
    with pytest.raises(ValueError, match="id column 'i' has ' ' at row 1"):
        read(table, [0, 1], ids=["a", " "])
    with pytest.raises(ValueError, match="row 0, too long for a float"):
        read(table, [0, 1], ids=[float(2**53), float(2**53 + 1)])


def test_negative_codes(table):
    with pytest.raises(ValueError, match=r"-1 at row 1.*missing=\[-1\].*categorical"):
        in_table(table, [0, -1, 1])
    assert symbols_of(in_table(table, [0, -1, 1, -9], missing=[-1, -9])) == [[0, -1, 1, -1]]
    assert symbols_of(in_table(table, [0, -1, 1], declared=True)) == [[1, 0, 2]]


TEXT_FORMS = {
    "lists": ([list("CAC"), list("A")], None),
    "series": ([pd.Series(list("CAC")), pl.Series(["A"])], None),
    "series_of_lists": (pd.Series([list("CAC"), list("A")]), None),
    "end_to_end": (np.array(list("CACA")), [3, 1]),
    "column": (np.array(list("CACA"))[:, None], [3, 1]),
    "padded": (np.array([list("CAC"), ["A", "?", "a"]]), [3, 1]),
}


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_becomes_labelled_data(form):
    data = hmrnn.Sequences(*TEXT_FORMS[form])
    assert (data.labels, symbols_of(data)) == (("A", "C"), [[1, 0, 1], [0]])


def test_gaps_in_text_and_in_codes():
    assert names_of(hmrnn.Sequences(["b", None, np.nan, pd.NA, -1])) == [["b", *[None] * 4]]
    masked = np.ma.array([[0, 9, 5], [1, -1, 7]], mask=[[0, 0, 1], [0, 0, 0]])
    assert symbols_of(hmrnn.Sequences(masked, [3, 2], missing=9)) == [[0, -1, -1], [1, -1]]
    named = hmrnn.Sequences([1, ".", 0], labels=["a", "b"], missing=".")
    assert names_of(named) == [["b", None, "a"]]


def test_a_fit_to_lists_of_text():
    text = hmrnn.fit([list("ACCA"), list("CA")], n_states=2, seed=0)
    coded = hmrnn.fit([[0, 1, 1, 0], [1, 0]], n_states=2, seed=0)
    assert text.model.labels == ("A", "C")
    assert text.log_likelihood == pytest.approx(coded.log_likelihood)


def test_a_models_labels_settle_what_text_means():
    model = hmrnn.HMM(*cases.SMALL, labels=["NA", "na"])
    expected = hmrnn.HMM(*cases.SMALL).log_likelihood([1, -1, 0])
    assert model.log_likelihood(["na", " ", "NA"]) == expected


@pytest.mark.parametrize(
    ("observations", "message"),
    [
        (["ACCACCAAC", "CAAC"], r"label or a whole sequence.*list\(text\)"),
        ([list("to be")], "' ' at sequence 0, step 2, among single letters"),
        (np.array([[1, "a", "b"], [2, "b", "b"]], object), "number 1 .* among text.*from_wide"),
    ],
)
def test_text_that_could_mean_two_things(observations, message):
    with pytest.raises(ValueError, match=message):
        hmrnn.Sequences(observations)


def test_a_space_between_letters_is_what_the_user_says():
    assert names_of(in_list(list("a b"), declared=True)) == [["a", " ", "b"]]
    assert names_of(in_list(list("a b"), missing=[" "])) == [["a", None, "b"]]


@pytest.mark.parametrize(
    "texts", [["MKVLAAGIVG", "MTEYKLVVVG", "GSHM"], ["ACGT", "ACGT", "GGTA", "TTGACA"]]
)
def test_a_flat_list_of_words_could_be_sequences(texts):
    with pytest.raises(ValueError, match="label or a whole sequence"):
        hmrnn.Sequences(texts)
    assert hmrnn.Sequences([texts]).lengths.tolist() == [len(texts)]


@pytest.mark.parametrize("codes", [["01", "1"], ["250.0", "250.00"], ["1E1", "10"]])
def test_a_blank_does_not_merge_codes_that_spell_one_number(values, codes):
    with pytest.raises(ValueError, match="differ only in spelling"):
        values([*codes, ""])
    assert names_of(values(codes, declared=True)) == [codes]


def test_an_empty_label_that_was_listed_is_kept():
    assert symbols_of(hmrnn.Sequences([["", "a"]], labels=["a", ""])) == [[1, 0]]


def test_numbers_match_labels_that_spell_them(table):
    model = hmrnn.HMM(*cases.SMALL, labels=["2", "1"])
    expected = hmrnn.HMM(*cases.SMALL).log_likelihood([1, 0, -1])
    assert model.log_likelihood(in_table(table, ["1", "2", ""])) == expected


def test_a_last_code_that_happens_to_be_the_sum(table):
    codes = [0, 1] * 99 + [99]
    with pytest.raises(ValueError, match="list it in missing="):
        in_table(table, codes)
    assert symbols_of(in_table(table, codes, missing=[99]))[0][-2:] == [1, -1]


@pytest.mark.parametrize("word", ["Max", "NA"])
def test_a_word_among_numeric_ids(table, word):
    frame = table({"id": ["1", "2", "3a", "4", word], "value": [0, 1, 0, 1, 1]})
    with pytest.raises(ValueError, match=f"'{word}' at row 4, among numbers"):
        hmrnn.Sequences.from_frame(frame, id="id", value="value")
    assert len(hmrnn.Sequences.from_frame(frame[:4], id="id", value="value")) == 4


def test_waves_whose_categories_are_numbers_in_one_and_text_in_another():
    waves = pd.DataFrame({"w1": [0, 0, 1], "w2": ["1", "3+", "0"]})
    with pytest.raises(ValueError, match="read all these columns as text"):
        hmrnn.Sequences.from_wide(waves.astype("category"), columns=["w1", "w2"])
    mended = hmrnn.Sequences.from_wide(waves.astype(str).astype("category"), columns=["w1", "w2"])
    assert mended.labels == ("0", "1", "3+")
