"""Running the commands that a page of the manual prints."""

import os
import re
import subprocess
import sys
from pathlib import Path

# A block is left out when `<!-- not run -->` stands on the line above it.
FENCED = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INTERPRETERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-euo", "pipefail", "-c"]}


def code_blocks(page: Path, language):
    blocks = FENCED.findall(page.read_text(encoding="utf-8"))
    return [code for skipped, marked, code in blocks if marked == language and not skipped]


def run_blocks(blocks, language, directory, environment=None):
    """Run blocks as one script, as a reader would in one terminal, and return what they print."""
    assert blocks, f"there is no {language} block to run"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [*INTERPRETERS[language], "\n".join(blocks)],
        cwd=directory,
        env=os.environ | {"PATH": path} | (environment or {}),
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout
