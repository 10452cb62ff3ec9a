"""The options of a benchmark that always saves its tables."""

import argparse
from pathlib import Path

from bench import markdown


def timing_parser(module: str, description: str | None, seconds: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("--seconds", type=float, default=seconds, help="spent on each timing")
    parser.add_argument(
        "--output", type=Path, default=markdown.RESULTS, help="folder for the tables"
    )
    return parser
