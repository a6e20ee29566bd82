"""What every part of `assay.yaml` shares."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import PydanticCustomError


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def mistake(message: str) -> PydanticCustomError:
    """Shown as it is written, where a ValueError would get a prefix."""
    return PydanticCustomError("settings", "{message}", {"message": message})


def _variable(text: str) -> str:
    if not (text.isascii() and text.isidentifier()):
        raise mistake("should be the name of an environment variable, and not the secret itself")
    return text


Text = Annotated[str, Field(min_length=1)]
Variable = Annotated[str, AfterValidator(_variable)]
Share = Annotated[float, Field(ge=0, le=1)]
Hours = Annotated[float, Field(gt=0, le=1_000_000)]
Days = Annotated[int, Field(ge=1, le=100_000)]
