from typing import Literal

from pydantic import BaseModel, ConfigDict

TaskName = Literal["regression", "binary", "multiclass"]
MAX_CLASSES = 200
FEWEST_ORDERED = 3  # with two classes, an order adds nothing

# A leading letter or digit keeps a name safe in a URL path and a file name; `@` is left for `name@version`.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"


class Strict(BaseModel):
    """A mistyped field is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
