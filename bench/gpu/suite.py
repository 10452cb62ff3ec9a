"""The device's correctness suite, and its verdict."""

import sys

from bench.gpu import processes

COMMAND = (sys.executable, "-m", "pytest", "tests/cuda", "-q", "--tb=short")
SHOWN_CHARACTERS = 20_000


def run(device: str, deadline: float) -> tuple[bool, str]:
    """Whether it passed, and a sentence that says so. A rehearsal only collects the tests."""
    rehearsal = device == "cpu"
    options = ["--collect-only"] if rehearsal else ["-n", "12"]
    finished = processes.run([*COMMAND, *options], deadline, {})
    # pytest also exits with 0 when it skips every test.
    if finished.status == 0 and (rehearsal or " passed" in finished.last_line):
        verdict = "collected but not run" if rehearsal else "passed"
        return True, f"Correctness suite: {verdict} ({finished.last_line})."
    print(finished.output[-SHOWN_CHARACTERS:], file=sys.stderr)
    return False, f"Correctness suite: FAILED ({finished.ending}; {finished.last_line})."
