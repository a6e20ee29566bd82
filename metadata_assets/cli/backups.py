"""`assay backup` and `assay restore`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import needs, open_store, open_to_all
from metadata_assets.cli.output import Format, FormatOption, note, print_json, say, warn
from metadata_assets.plurals import counted

if TYPE_CHECKING:
    from metadata_assets.keeping.layout import Manifest


def register(app: typer.Typer) -> None:
    app.command()(backup)
    app.command()(restore)


@needs(Permission.ADMINISTER)
def backup(
    file: Annotated[Path, typer.Argument(help="The zip file to write.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Copy all that cannot be rebuilt into one file. Assay can keep running."""
    from metadata_assets.config.workspace import home_path
    from metadata_assets.keeping.backup import back_up, require_workspace

    require_workspace(home_path())
    manifest = back_up(open_store(), file, overwrite=overwrite, tell=note)
    if output is Format.JSON:
        print_json(_summary(file, manifest))
    else:
        say(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB): {_contents(manifest)}.")
        say(manifest.notice)
    if os.environ.get("ASSAY_SIGNING_KEY"):
        warn("the key that ASSAY_SIGNING_KEY names is not in the backup. Keep a copy of it.")


# There is no token before there is a store, and a restore goes only where there is none.
@open_to_all
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `assay backup` wrote.")],
    check: Annotated[bool, typer.Option("--check", help="Only check the file against its hashes.")] = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Put a backup into an empty ASSAY_HOME, and into PostgreSQL if ASSAY_DATABASE_URL is set."""
    from metadata_assets.config.workspace import Workspace, home_path
    from metadata_assets.keeping import restore as restoring

    if check:
        manifest = restoring.verify(file)
        if output is Format.JSON:
            print_json(_summary(file, manifest))
        else:
            say(f"{file} is whole: {_contents(manifest)}.")
        return
    home = home_path()
    restored = restoring.restore(file, home, Workspace.load_if_there(), note)
    warn(*restored.warnings)
    if output is Format.JSON:
        outcome = {"home": home, "erased_again": restored.erased_again, "warnings": restored.warnings}
        print_json(_summary(file, restored.manifest) | outcome)
        return
    say(f"Restored {_contents(restored.manifest)}, into {home}. The store is at {restored.place}.")
    if restored.erased_again:
        say(f"Repeated the erasures that came after the backup: {', '.join(restored.erased_again)}.")
    say("Check it with `assay doctor`. With an assay.yaml, `assay run` rebuilds the hub's copies.")


def _contents(manifest: "Manifest") -> str:
    return (
        f"{counted(manifest.rows, 'row')} and {counted(len(manifest.files), 'file')} "
        f"as of {manifest.taken_at:%Y-%m-%d %H:%M:%S} UTC"
    )


def _summary(file: Path, manifest: "Manifest") -> dict[str, Any]:
    named = manifest.model_dump(include={"format", "release", "revision", "taken_at", "notice"})
    return {"file": file, **named, "rows": manifest.rows, "files": len(manifest.files)}
