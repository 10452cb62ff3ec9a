"""Run the code of docs/tutorial.md, and write its printed output and its images again."""

import contextlib
import io
import re
import shutil
import tempfile
from pathlib import Path

from matplotlib import pyplot as plt

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "tutorial.md"
# A block of Python, and the block of its output if one follows.
BLOCK = re.compile(r"```python\n(?P<code>.*?)```\n(?:\n```text\n(?P<output>.*?)```\n)?", re.DOTALL)


def rerun(page: str, folder: Path) -> str:
    """`page`, with what its code prints now. The code runs in `folder` and leaves files there."""
    shutil.copytree(ROOT / "examples" / "data", folder / "examples" / "data")
    names: dict[str, object] = {}

    def run(block: re.Match[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block["code"], names)
        output = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        code = f"```python\n{block['code']}```\n"
        return f"{code}\n```text\n{output}```\n" if output else code

    with contextlib.chdir(folder):
        page = BLOCK.sub(run, page)
    plt.close("all")
    return page


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        PAGE.write_text(rerun(PAGE.read_text("utf-8"), Path(folder)), "utf-8")
        for image in Path(folder).glob("*.png"):
            shutil.copy(image, PAGE.parent / "images")
    print(f"Wrote {PAGE} and its images. Check that the prose still fits the numbers.")


if __name__ == "__main__":
    main()
