"""The envelopes that lists and errors come in."""

from typing import Generic, TypeVar

from pydantic import BaseModel, Field

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(None, description="Send this as `cursor` for the next page. Null on the last.")


class ErrorInfo(BaseModel):
    code: str = Field(examples=["invalid_input"])
    message: str = Field(examples=["There is no column 'air_tme'. Did you mean 'air_time'?"])
    param: str | None = Field(None, description="The field or parameter at fault.", examples=["target"])


class ErrorBody(BaseModel):
    error: ErrorInfo
