"""The bookkeeping columns that dbt adds to a snapshot's query."""

from sqlglot import exp
from sqlglot.errors import SqlglotError

from metadata_assets.lineage.context import Context
from metadata_assets.lineage.dbt.project import DbtNode
from metadata_assets.lineage.expressions import inputs_of
from metadata_assets.lineage.influence import (
    CONDITIONAL,
    HASH,
    IDENTITY,
    JOIN,
    TRANSFORMATION,
    Inputs,
    add_inputs,
)
from metadata_assets.lineage.relations import Column, Name, Relation, Value, combined_inputs, value_of
from metadata_assets.lineage.scope import Scope, Source


def with_snapshot_columns(node: DbtNode, query: Relation, context: Context) -> Relation:
    scope = Scope(context)
    scope.add(Source((), query))
    config = node.config
    key = _setting(config.get("unique_key"), scope)
    updated_at = _setting(config.get("updated_at"), scope)
    if config.get("check_cols") == "all":
        checked = combined_inputs(map(value_of, query.items))
    else:
        checked = _setting(config.get("check_cols"), scope)

    def value(*parts: tuple[Inputs, int]) -> Value:
        inputs: Inputs = {}
        for part, use in parts:
            add_inputs(inputs, part, use)
        return Value(inputs)

    added = {
        "dbt_scd_id": value((key, HASH), (updated_at, HASH)),
        "dbt_updated_at": value((updated_at, IDENTITY)),
        "dbt_valid_from": value((updated_at, IDENTITY)),
        "dbt_valid_to": value((updated_at, TRANSFORMATION), (checked, CONDITIONAL)),
    }
    if config.get("hard_deletes") == "new_record":
        added["dbt_is_deleted"] = value((key, CONDITIONAL))
    names = config.get("snapshot_meta_column_names") or {}
    add_inputs(scope.rows, key, JOIN)
    columns = [Column(Name(names.get(name) or name), made) for name, made in added.items()]
    return Relation([*query.items, *columns], scope.rows)


def _setting(setting: str | list[str] | None, scope: Scope) -> Inputs:
    """The inputs of a setting that holds SQL expressions."""
    texts = [setting] if isinstance(setting, str) else setting or []
    try:
        return inputs_of(
            [exp.maybe_parse(text, dialect=scope.context.rules.dialect) for text in texts], scope
        )
    except SqlglotError:
        scope.context.gap(f"cannot parse the snapshot's setting {setting!r}")
        return {}
