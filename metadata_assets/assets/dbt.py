"""dbt projects as assets, through dagster-dbt: the hub's own, and any that a user gives by `project_dir`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

import dagster as dg
from dagster_dbt import (
    DagsterDbtTranslator,
    DagsterDbtTranslatorSettings,
    DbtCliInvocation,
    DbtCliResource,
    dbt_assets,
)
from packaging.version import Version

from metadata_assets.assets.conventions import (
    HUB_POOL,
    column_schema,
    explained,
    golden_key,
    owners,
    table_key,
)
from metadata_assets.assets.executor import STARTS_WITHOUT_ALL_INPUTS
from metadata_assets.assets.holds import Holds, Locator, held_failure
from metadata_assets.assets.tables import renew_copies
from metadata_assets.catalog.facts import Node
from metadata_assets.config.model import HUB, PUBLISHED_SOURCES
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.harvest.dbt_process import DbtFolder, installed_program
from metadata_assets.harvest.own_tables import hub_node, published_node
from metadata_assets.hub.dbt_failures import report_failures
from metadata_assets.hub.dbt_sources import DbtSource
from metadata_assets.hub.own_lineage import report_models
from metadata_assets.hub.project import HubProject
from metadata_assets.hub.quality import check_tables
from metadata_assets.hub.source_views import source_views
from metadata_assets.hub.tables import SourceTable
from metadata_assets.hub.warehouse import load_inputs
from metadata_assets.quality.dbt_tests import record_dbt_tests
from metadata_assets.store.database import Store

Assets = list[dg.AssetsDefinition | dg.AssetSpec]
Properties = Mapping[str, Any]
UNIQUE_ID = "dagster_dbt/unique_id"


class _Dbt(DbtCliResource):
    @cached_property
    def _cli_version(self) -> Version:
        # `dbt --version` takes seconds and asks PyPI for news.
        return Version(version("dbt-core"))

    def _initialize_dbt_core_adapter(self, args: Sequence[str]) -> Any:
        # Only for fetching row counts, which would leave DuckDB files locked by this process.
        return None


class _Translator(DagsterDbtTranslator):
    def __init__(
        self,
        prefix: list[str],
        source_key: Callable[[Properties], dg.AssetKey | None],
        group: Callable[[Properties], str],
        owner: str | None = None,
    ) -> None:
        super().__init__(
            DagsterDbtTranslatorSettings(
                enable_duplicate_source_asset_keys=True, enable_source_metadata=False
            )
        )
        self._prefix, self._source_key, self._group, self._owner = prefix, source_key, group, owner

    def get_asset_key(self, dbt_resource_props: Properties) -> dg.AssetKey:
        node = dbt_resource_props
        if node["resource_type"] == "source":
            return self._source_key(node) or dg.AssetKey([*self._prefix, node["source_name"], node["name"]])
        return dg.AssetKey(
            [*self._prefix, node["name"] + (f"_v{node['version']}" if node.get("version") else "")]
        )

    def get_group_name(self, dbt_resource_props: Properties) -> str:
        return self._group(dbt_resource_props)

    def get_owners(self, dbt_resource_props: Properties) -> Sequence[str] | None:
        named = (dbt_resource_props.get("config", {}).get("meta") or {}).get("owner")
        if isinstance(named, str):
            return owners(named)
        return super().get_owners(dbt_resource_props) or owners(self._owner)


def hub_assets(workspace: Workspace, store: Store, hub: HubProject) -> tuple[Assets, Locator]:
    """Two steps, since each call of dbt costs seconds: what matching reads, and everything else."""
    views = {view.name for view in source_views(workspace)}

    def source_key(node: Properties) -> dg.AssetKey | None:
        if node["source_name"] in PUBLISHED_SOURCES:
            return golden_key(node["name"])
        table = hub.tables.get((node["source_name"], node["name"]))
        return table_key(table) if table else None

    translator = _Translator(
        [HUB], source_key, lambda node: "source_views" if node["name"] in views else "marts"
    )

    steps = [
        _hub_step(workspace, store, hub, translator, *step) for step in _hub_selections(hub.manifest, views)
    ]
    nodes = {
        translator.get_asset_key(node): hub_node(store.home, node["alias"], node["schema"])
        for node in _models(hub.manifest).values()
    }
    return [*(s for s in steps if s.keys), *_exposures(hub.manifest, translator, [HUB])], lambda: nodes


def _models(manifest: Properties) -> dict[str, Properties]:
    built = ("model", "seed", "snapshot")
    return {name: node for name, node in manifest["nodes"].items() if node["resource_type"] in built}


def _hub_selections(manifest: Properties, views: set[str]) -> Iterator[tuple[str, str, str]]:
    """Each step's name, and what it selects and excludes."""
    nodes, parents = manifest["nodes"], manifest["parent_map"]
    tests = {name for name in nodes if name.startswith("test.")}
    before = {name for name in nodes.keys() - tests if nodes[name]["name"] in views}
    while above := {parent for name in before for parent in parents[name] if parent in nodes} - before:
        before |= above
    after = nodes.keys() - tests - before
    # dbt would run a test of a view and a mart with the view, before the mart exists.
    too_early = {test for test in tests if after.intersection(parents[test])}
    for name, selected, excluded in (("hub_source_views", before, too_early), ("hub_marts", after, set())):
        if selected:
            yield name, _selector(manifest, selected), _selector(manifest, excluded)


def _selector(manifest: Properties, unique_ids: Iterable[str]) -> str:
    # By file as well, since a model's dotted name also matches a folder of that name.
    return " ".join(
        f"fqn:{'.'.join(node['fqn'])},file:{PurePath(node['original_file_path']).name}".replace(" ", "?")
        for node in (manifest["nodes"][name] for name in sorted(unique_ids))
    )


def _hub_step(
    workspace: Workspace,
    store: Store,
    hub: HubProject,
    translator: _Translator,
    name: str,
    select: str,
    exclude: str,
) -> dg.AssetsDefinition:
    def node_of(unique_id: str) -> Node | None:
        if model := hub.manifest["nodes"].get(unique_id):
            return hub_node(store.home, model["alias"], model["schema"])
        source = hub.manifest["sources"].get(unique_id, {})
        names = source.get("source_name"), source.get("name")
        if names[0] in PUBLISHED_SOURCES:
            return published_node(store.home, *names)
        with store.read() as connection, suppress(InputError):
            return hub.tables[names].find(connection)[0] if names in hub.tables else None
        return None

    @dbt_assets(
        manifest=hub.manifest,
        name=name,
        select=select,
        exclude=exclude,
        dagster_dbt_translator=translator,
        op_tags=STARTS_WITHOUT_ALL_INPUTS,
        pool=HUB_POOL,
    )
    def build(context: dg.AssetExecutionContext, holds: dg.ResourceParam[Holds]) -> Iterator[Any]:
        held = _held(context, holds)
        with explained():
            free = context.selected_asset_keys - held.keys()
            if renew_copies(workspace, store, holds, free, context.run.run_id):
                held = _held(context, holds)
        with store.lock(HUB), explained():
            load_inputs(store, set(hub.tables.values()), workspace.config.entities)
            invocation = _build(context, hub.folder, hub.manifest, held)
            # Collected first: counting rows has to wait until dbt lets go of the file.
            events = list(invocation.stream())
            built = {
                event.output_name: _unique_id(context, event)
                for event in events
                if isinstance(event, dg.Output)
            }
            models, warnings = report_models(workspace, store, hub, built.values()) if built else ({}, [])
            report_failures(store, HUB, hub.folder.target_path)
            record_dbt_tests(store, hub.folder.target_path, node_of)
        with explained():
            check_tables(workspace, store, list(filter(None, map(node_of, models))), context.run.run_id)
        for warning in warnings:
            context.log.warning(warning)
        for event in events:
            if isinstance(event, dg.Output) and built[event.output_name] in models:
                dataset, rows = models[built[event.output_name]]
                found: dict[str, Any] = {
                    "dagster/row_count": rows,
                    "dagster/column_schema": column_schema(dataset.columns),
                }
                event = event.with_metadata({**event.metadata, **found})
            yield event
        _raise_unless_whole(invocation, held)

    return build


def project_assets(
    workspace: Workspace, store: Store, source: DbtSource, manifest: Properties
) -> tuple[Assets, Locator]:
    def source_key(node: Properties) -> dg.AssetKey | None:
        return table_key(table) if (table := source.source_table(node)) else None

    prefix = ["dbt", source.name]
    owner = workspace.config.sources[source.name].owner
    translator = _Translator(prefix, source_key, lambda _: f"dbt_{source.name}", owner)

    @dbt_assets(
        manifest=manifest,
        name=f"dbt_{source.name}",
        dagster_dbt_translator=translator,
        op_tags=STARTS_WITHOUT_ALL_INPUTS,
    )
    def build(context: dg.AssetExecutionContext, holds: dg.ResourceParam[Holds]) -> Iterator[Any]:
        held = _held(context, holds)
        facts = cache(source.facts)
        broken_tests = list(_tests_of_drifted_columns(store, manifest, source.source_table))
        with source.running():
            invocation = _build(context, source.folder(), manifest, held, broken_tests)
            yield from invocation.stream()
            with suppress(InputError):  # dbt did not get as far as writing them, and has said why.
                report_failures(store, source.name, source.folder().target_path)
                record_dbt_tests(store, source.folder().target_path, lambda name: facts().node(name))
        _raise_unless_whole(invocation, held)

    def locate() -> dict[dg.AssetKey, Node]:
        with suppress(InputError):  # It was never compiled, so none of its lineage is known.
            facts, nodes = source.facts(), manifest["sources"] | _models(manifest)
            return {
                translator.get_asset_key(node): facts.node(name)
                for name, node in nodes.items()
                if name in facts.project.nodes
            }
        return {}

    return [build, *_exposures(manifest, translator, prefix)], locate


def _tests_of_drifted_columns(
    store: Store, manifest: Properties, table_of: Callable[[Properties], SourceTable | None]
) -> Iterator[str]:
    """When a test of a source fails, dbt skips every reader of it, whichever columns they use."""
    for name, node in manifest["sources"].items():
        tests = [
            manifest["nodes"][child] for child in manifest["child_map"][name] if child.startswith("test.")
        ]
        if tests and (table := table_of(node)):
            columns = [drift.change.column or table.name for drift in table.breaking_drift(store)]
            for test in tests:
                code = f"{test['raw_code']} {(test.get('test_metadata') or {}).get('kwargs')}"
                if any(re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", code) for column in columns):
                    yield test["unique_id"]


def _unique_id(context: dg.AssetExecutionContext, output: dg.Output[Any]) -> str:
    return str(
        context.assets_def.get_asset_spec(context.asset_key_for_output(output.output_name)).metadata[
            UNIQUE_ID
        ]
    )


def _held(context: dg.AssetExecutionContext, holds: Holds) -> dict[dg.AssetKey, str]:
    held = holds.among(context, context.selected_asset_keys)
    if held and held.keys() == context.selected_asset_keys:
        raise held_failure(held)
    return held


def _build(
    context: dg.AssetExecutionContext,
    folder: DbtFolder,
    manifest: Properties,
    held: Mapping[dg.AssetKey, str],
    broken_tests: Sequence[str] = (),
) -> DbtCliInvocation:
    models = [context.assets_def.get_asset_spec(key).metadata[UNIQUE_ID] for key in held]
    tests = [child for model in models for child in manifest["child_map"][model] if child.startswith("test.")]
    dbt = _Dbt(
        project_dir=str(folder.project_dir),
        profiles_dir=str(folder.profiles_dir),
        target=folder.target,
        dbt_executable=installed_program("dbt"),
        global_config_flags=["--no-use-colors"],
    )
    excluded = _selector(manifest, {*models, *tests, *broken_tests})
    arguments = ["build", *(["--exclude", excluded] if excluded else [])]
    return dbt.cli(arguments, context=context, target_path=folder.target_path, raise_on_error=False)


def _raise_unless_whole(invocation: DbtCliInvocation, held: Mapping[dg.AssetKey, str]) -> None:
    if error := invocation.get_error():
        raise error
    if held:
        raise held_failure(held)


def _exposures(manifest: Properties, translator: _Translator, prefix: list[str]) -> Iterator[dg.AssetSpec]:
    nodes = manifest["nodes"] | manifest["sources"]
    for exposure in manifest["exposures"].values():
        email = exposure["owner"].get("email")
        yield dg.AssetSpec(
            [*prefix, "exposures", exposure["name"]],
            deps={
                translator.get_asset_key(nodes[name])
                for name in exposure["depends_on"]["nodes"]
                if name in nodes
            },
            description=exposure["description"] or exposure["label"],
            group_name="exposures",
            owners=owners(email if isinstance(email, str) else exposure["owner"].get("name")),
            kinds={exposure["type"]},
        )
