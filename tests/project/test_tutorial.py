"""The tutorial's code runs, prints what the page shows, and draws the images that it links to."""

import re
from decimal import Decimal

import pytest

pytest.importorskip("matplotlib")
pytest.importorskip("pandas")

from examples import tutorial

NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?")
# The summary's lines that count runs and updates. Those depend on how the CPU rounds.
ABOUT_THE_SEARCH = re.compile(r"^(Method|Starts|Perturbed runs) .*", re.MULTILINE)
OPTIMISER_SLACK = Decimal("0.0002")  # how far apart two converged estimates can be


def outputs(page):
    return [block["output"] or "" for block in tutorial.BLOCK.finditer(page)]


def words_and_numbers(output):
    output = ABOUT_THE_SEARCH.sub(lambda line: NUMBER.sub("some", line[0]), output)
    return NUMBER.sub("#", output).split(), [Decimal(text) for text in NUMBER.findall(output)]


def close(shown, printed):
    """Whole numbers must be equal. Others may differ by one in the last digit that is shown."""
    last_digit = shown.as_tuple().exponent
    tolerance = max(Decimal(10) ** last_digit, OPTIMISER_SLACK) if last_digit < 0 else 0
    return abs(shown - printed) <= tolerance


def agree(shown, printed):
    shown_words, shown_numbers = words_and_numbers(shown)
    printed_words, printed_numbers = words_and_numbers(printed)
    return shown_words == printed_words and all(map(close, shown_numbers, printed_numbers))


def test_page_shows_what_its_code_prints_and_draws(tmp_path):
    page = tutorial.PAGE.read_text("utf-8")
    fresh = tutorial.rerun(page, tmp_path)

    assert sum(map(bool, outputs(page))) == page.count("```text") > 0
    for shown, printed in zip(outputs(page), outputs(fresh), strict=True):
        assert agree(shown, printed), f"the page shows\n{shown}\nbut its code prints\n{printed}"
    drawn = {image.name for image in tmp_path.glob("*.png")}
    assert drawn == set(re.findall(r"\]\(images/(.+?)\)", page))


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("rate 0.183", "rate  0.182", True),
        ("rate 0.183", "rate 0.185", False),
        ("rate 0.183", "risk 0.183", False),
        ("rate 0.183", "rate 0.183 0.2", False),
        ("rate 3.4e-04", "rate 3.6e-04", True),
        ("Sequences 312", "Sequences 311", False),
        ("Starts 35 of 48", "Starts 31 of 56", True),
        ("Method auto, converged after 33", "Method auto, NOT converged after 33", False),
    ],
)
def test_comparison_forgives_only_rounding_and_counts_of_runs(shown, printed, expected):
    assert agree(shown, printed) == expected
