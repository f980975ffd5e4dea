"""Files that this user cannot write. Asking spares a trial write, which a full disk would fail too."""

import os
from pathlib import Path

from lossforge.errors import Misconfigured


def require_writable(*paths: Path) -> None:
    for path in paths:
        if not os.access(path, os.W_OK):
            raise Misconfigured(
                f"Cannot write {path}. Let this user write there, or choose another place for the data."
            )
