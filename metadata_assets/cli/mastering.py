"""`assay resolve`, `assay explain`, `assay evaluate` and `assay scorecard`."""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from metadata_assets.access.policy import Permission
from metadata_assets.cli.context import EntityOption, guard, needs, open_store, require
from metadata_assets.cli.erasure import catch_up_before_load
from metadata_assets.cli.output import Format, FormatOption, note, print_json, print_table, say, warn
from metadata_assets.errors import InputError
from metadata_assets.plurals import counted

RetrainOption = Annotated[
    bool, typer.Option("--retrain", help="Train a new model in place of the stored one.")
]
ShrinkOption = Annotated[
    bool, typer.Option("--confirm-shrink", help="Go on although a source is empty or sharply smaller.")
]


@needs(Permission.OPERATE)
def resolve(
    files: Annotated[
        list[str], typer.Argument(help="CSV, TSV, Excel, Parquet or JSON Lines; or SOURCE=FILE.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for crosswalk.csv, golden.csv and the rest.")],
    mapping: Annotated[
        Path | None, typer.Option(help="JSON that says what columns mean. Default: inferred.")
    ] = None,
    entity: Annotated[str | None, typer.Option(help="person, org_unit, location or vendor.")] = None,
    name: Annotated[
        str | None, typer.Option(help="Keeps a second set of one kind apart. Default: the kind.")
    ] = None,
    retrain: RetrainOption = False,
    confirm_shrink: ShrinkOption = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Match the records of files, certify golden ones and export them. Ids and decisions persist."""
    from metadata_assets.governance.vocabulary import PII
    from metadata_assets.mastering import resolve as resolving
    from metadata_assets.mastering.publication import NotCertifiedError

    require(Permission.RECORDS, tags=[PII])  # The exports are not masked.
    request = resolving.Request(files, out, mapping, entity, name, retrain, confirm_shrink)
    catch_up_before_load(store := open_store())
    try:
        outcome = resolving.resolve(store, request, note)
    except NotCertifiedError as refusal:
        note(f"{refusal} Nothing was changed.")
        if output is Format.JSON:
            print_json({"certified": False, "objections": refusal.objections})
        raise typer.Exit(2 if "ids_unique" in refusal.objections else 1) from None
    warn(*outcome.warnings)
    if output is Format.JSON:
        print_json({"certified": True, **asdict(outcome)})
        return
    say(
        f"{counted(outcome.records, 'record')}: {outcome.placed:,} placed in "
        f"{counted(outcome.golden_records, 'golden record')}, {outcome.rejected:,} rejected. "
        f"The files are in {out}."
    )
    if outcome.sources_left_out:
        say(f"Kept from earlier calls: {', '.join(outcome.sources_left_out)}.")
    if outcome.to_review:
        say(f"{counted(outcome.to_review, 'pair')} to review: assay review list")


@needs(Permission.RECORDS)
def explain(
    record: Annotated[str, typer.Argument(help="A record as source:source_id, or an mdm_id.")],
    other: Annotated[str | None, typer.Argument(help="A second record, to compare the two.")] = None,
    entity: EntityOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show field by field why records match or do not."""
    from metadata_assets.access import matching

    answer = matching.explain(guard(), record, other, entity)
    if output is Format.JSON:
        print_json(answer)
        return
    if "status" in answer:
        redirect = f"{record} is RETIRED, and redirects to " if answer["status"] == "RETIRED" else ""
        members = ", ".join(answer["records"]) or "all its records have left their sources"
        say(f"{redirect}{answer['entity']} {answer['mdm_id'] or '(rejected)'}: {members}")
    for pair in answer["pairs"]:
        _print_pair(pair)


def _print_pair(pair: dict[str, Any]) -> None:
    from metadata_assets.mastering.scores import rounded_down

    score = rounded_down(pair["score"], 3) if pair["decision"] == "review" else f"{pair['score']:.3f}"
    place = "one cluster" if pair["is_merged"] else "different clusters"
    say(f"\n{pair['left']} and {pair['right']} are in {place}.")
    say(f"By their fields: {pair['decision']}, with a score of {score} ({pair['method']}).\n")
    rows = [
        (f["field"], f["left"] or "", f["right"] or "", f["agreement"], f"{f['bits']:+.1f}")
        for f in pair["fields"]
    ]
    prior = ("any two records", "", "", "", f"{pair['prior_bits']:+.1f}")
    print_table(("field", pair["left"], pair["right"], "agreement", "bits"), [prior, *rows], text_columns=4)
    for conflict in pair["conflicts"]:
        say(f"Conflict: {conflict}")
    for entry in pair["log"][-1:]:
        reason = f", {entry['reason']}" if entry["reason"] else ""
        say(
            f"Last logged: {entry['decision']} ({entry['method']}{reason}) "
            f"by {entry['decided_by']}, {entry['decided_at']:%Y-%m-%d}."
        )
    for decision in pair["stewards"]:
        say(decision)


@needs(Permission.RECORDS)
def evaluate(
    labels: Annotated[
        Path, typer.Argument(help="True clusters (id, cluster) or pairs (left, right, is_match).")
    ],
    entity: EntityOption = None,
    crosswalk: Annotated[
        Path | None, typer.Option(help="Score this crosswalk.csv, not the published one.")
    ] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Score the matching against your own labels."""
    from metadata_assets.mastering import evaluation
    from metadata_assets.mastering.entities import chosen_entities
    from metadata_assets.mastering.publication import latest_publication

    if crosswalk:
        rows = evaluation.read_table(crosswalk)
        if not {"source", "source_id", "mdm_id"} <= set(rows.columns):
            raise InputError(f"{crosswalk} needs the columns source, source_id and mdm_id.")
    else:
        store = open_store()
        names = list(chosen_entities(store, entity))
        if len(names) > 1 or not (publication := latest_publication(store, names[0])):
            raise InputError(f"Name a published entity with --entity: {', '.join(names)}.")
        rows = publication.read("crosswalk")
    scores = evaluation.evaluate(rows, labels)
    if output is Format.JSON:
        print_json(asdict(scores))
        return
    say(f"Precision {scores.precision:.4f}, recall {scores.recall:.4f}, F1 {scores.f1:.4f}, over pairs.")
    say(f"{counted(scores.labels_used, 'label')} used; {scores.labels_unknown:,} empty or unknown.")


@needs(Permission.RECORDS)
def scorecard(output: FormatOption = Format.TEXT) -> None:
    """Show the health of the master data against its targets. Exits 1 when one is missed."""
    from metadata_assets.config.model import Config
    from metadata_assets.config.workspace import Workspace, config_path
    from metadata_assets.mastering import scorecard as scoring
    from metadata_assets.mastering.entities import chosen_entities
    from metadata_assets.usage.overview import golden_figure

    store = open_store()
    chosen_entities(store, None)
    config = Workspace.load().config if config_path().is_file() else Config()
    figures = [*scoring.scorecard(store, config.targets, datetime.now(UTC)), golden_figure(store, config)]
    if output is Format.JSON:
        print_json({"figures": [asdict(f) | {"name": f.name, "is_met": f.is_met} for f in figures]})
    else:
        print_table(scoring.HEADINGS, [figure.cells() for figure in figures], text_columns=2)
    raise typer.Exit(int(any(figure.is_met is False for figure in figures)))
