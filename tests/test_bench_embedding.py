"""The embedding benchmark's logic, on a tiny shape. No test depends on a time."""

import pytest

from bench import answers, markdown
from bench.embedding import __main__ as command
from bench.embedding import cases
from bench.workloads import Workload

TINY = ["--shape", "2,3,3,5", "--seconds", "0", "--backend", "aot_eager"]


def test_every_row_agrees_with_the_loop_and_is_reported(tmp_path):
    assert command.main([*TINY, "--output", str(tmp_path)]) == 0
    text = (tmp_path / "embedding.md").read_text()
    assert all(f"| {title} " in text for title in command.uses("aot_eager"))
    assert text.count("x ") - text.count(" x ") == 5  # the ratios
    assert "10x, " not in text  # goals belong to the usual shape


def test_a_wrong_gradient_is_named_and_another_shape_is_not_saved(monkeypatch, tmp_path, capsys):
    def mistaken(size):
        case = cases.log_densities(size)
        return case._replace(ours=lambda a, b, c: case.loop(a, 2 * b - b.detach(), c))

    monkeypatch.setattr(command, "uses", lambda _: {"Mistaken": (mistaken, 10)})
    monkeypatch.setattr(markdown, "RESULTS", tmp_path)
    assert command.main(TINY) == 1
    assert "- Mistaken, wrong: transition gradient off by" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("goal", "verdict"), [(1e-9, "met"), (1e9, "MISSED")])
def test_a_goal_gets_its_verdict(goal, verdict):
    case = cases.log_densities(Workload("tiny", 2, 3, 3, 5))
    assert command.compare(case, goal, True, 0)["Goal"].endswith(verdict)


def test_parts_of_different_shapes_do_not_broadcast():
    with pytest.raises(answers.WrongAnswerError, match="shape"):
        answers.check_parts(["part"], [[1.0, 1.0]], [[1.0]], "float64")
