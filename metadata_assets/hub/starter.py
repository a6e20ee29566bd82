"""Starts a workspace for a user's own data."""

import shutil
from pathlib import Path

from metadata_assets.errors import InputError

_SETTINGS = """\
# Assay builds its asset graph from this file. Paths start from this folder.
# Take the # off the lines you need, then run `assay run`.

sources:
#  crm:                 # A CSV, Parquet, DuckDB or SQLite file, a Delta table, or a folder of files.
#    path: exports/contacts.csv
#    owner: sales-ops
#  warehouse:           # Any SQLAlchemy URL. Keep secrets in environment variables.
#    url: postgresql://reader:${WAREHOUSE_PASSWORD}@localhost:5432/analytics
#  models:              # dbt's artifacts. With `project_dir` in place of `path`, Assay runs the project.
#    path: ../analytics/target

entities:
#  person:              # Or org_unit, location, vendor; or any name, with one of those as `kind`.
#    tables:
#      - table: crm.contacts
#        id: contact_id
#        fields: {first_name: given_name, surname: family_name, mail: email, dob: birth_date}

consumers:
#  Weekly sales report: # Something outside the graph. Drift in what it reads counts as breaking.
#    owner: finance
#    reads: [warehouse.orders.amount]
"""


def starter_project() -> Path:
    """Inside the package when installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "dbt_project" if (package / "dbt_project").is_dir() else package.parent / "dbt_project"


def copy_starter_project(root: Path) -> None:
    # Without modes: an installed package may be read-only, and this copy is for editing.
    shutil.copytree(starter_project(), root / "dbt_project", copy_function=shutil.copyfile)


def start_workspace(config: Path) -> list[Path]:
    """Returns what it made. It overwrites nothing."""
    if config.exists():
        raise InputError(f"{config} is already there. Edit it, or run `assay init` in another folder.")
    made = [config]
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        if not (project := config.parent / "dbt_project").exists():
            copy_starter_project(config.parent)
            made.append(project)
        config.write_text(_SETTINGS)
    except OSError as error:
        raise InputError(f"{config.parent}: cannot be written: {error.strerror}.") from None
    return made
