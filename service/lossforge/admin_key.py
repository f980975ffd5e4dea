"""The key that an installation starts with."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from lossforge.errors import InvalidInput
from lossforge.settings import Settings


def admin_key_file(data_dir: Path) -> Path:
    return data_dir / "admin.key"


def find_or_make_admin_key(settings: Settings) -> str:
    if key := (settings.admin_key or "").strip():
        return key
    path = admin_key_file(settings.data_dir)
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The file has mode 0600 from the start, appears whole, and the first of several racing processes wins.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(f"lf_{secrets.token_hex(32)}", file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    if key := path.read_text().strip():
        return key
    raise InvalidInput(f"{path} is empty. Delete it, and a new admin key will be made.")
