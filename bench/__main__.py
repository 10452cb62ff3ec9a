"""`python -m bench`: run suites and save their results, or compare with another commit."""

import sys
from collections.abc import Sequence

from bench import command_line
from bench.against import comparison
from bench.harness import runner
from bench.report import page


def main(arguments: Sequence[str] | None = None) -> int:
    command = command_line.parse(arguments)
    if command.against:
        return comparison.run(command.against, command.suites, command.options)
    if command.render_only:
        assert command.folder
        page.write(command.folder)
        return 0
    return runner.run(command.suites, command.options, command.folder, whole=command.whole)


if __name__ == "__main__":
    sys.exit(main())
