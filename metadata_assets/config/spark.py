"""The `spark` settings of an entity: where `engine: spark` runs."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from metadata_assets.config.section import Section, Text, Variable, mistake

OWN_SPLINK_ON_SPARK = (
    "Your own `splink` settings are DuckDB's SQL, and would score differently on Spark. "
    "Remove them, or use `engine: duckdb`."
)
_SECRET = re.compile(
    r"(secret|password|token|(access|account|secret|private)[._-]?key(\..+)?)$", re.IGNORECASE
)


def is_local(master: str) -> bool:
    return re.fullmatch(r"local(\[.*\])?", master) is not None


def _master(text: str) -> str:
    if not re.fullmatch(r"local(\[(\*|[1-9]\d*)(,\s*\d+)?\])?|yarn|(spark|k8s)://[^\s@]+", text):
        raise mistake("should look like local[4], spark://host:7077, k8s://https://host:443 or yarn")
    return text


def _folder(text: str) -> str:
    if not re.match(r"/|[a-z][a-z\d+.-]*:/", text) or re.search(r"://[^/]*:[^/]*@", text):
        raise mistake(
            "should be an absolute path, or a URI such as s3a://bucket/assay with no password in it"
        )
    return text


class SparkSettings(Section):
    master: Annotated[str, AfterValidator(_master)] | None = None
    folder: Annotated[str, AfterValidator(_folder)] | None = None
    config: dict[Text, str | bool | int | float] = {}
    config_env: dict[Text, Variable] = {}

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        for key in (*self.config, *self.config_env):
            if key == "spark.master":
                raise mistake("give spark.master as `master`")
            if not key.startswith("spark."):
                raise mistake(f'"{key}" is no Spark property: their names start with "spark."')
            if key in self.config and _SECRET.search(key):
                raise mistake(f"{key} is a secret. Name its environment variable under `config_env`")
        if self.master and not is_local(self.master) and not self.folder:
            raise mistake("a cluster needs a `folder` that the driver and every executor can read and write")
        return self
