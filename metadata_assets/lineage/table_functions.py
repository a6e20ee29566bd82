"""Row sources that are not tables: UNNEST, FLATTEN, explode, VALUES, JSON_TABLE and other functions."""

from collections.abc import Sequence

from sqlglot import exp

from metadata_assets.lineage.declared_types import holds_scalars, is_map
from metadata_assets.lineage.expressions import evaluate, inputs_of
from metadata_assets.lineage.influence import IMPLIED_JOIN, TRANSFORMATION
from metadata_assets.lineage.positions import alias_columns, renamed
from metadata_assets.lineage.relations import (
    CONSTANT,
    Column,
    Item,
    Name,
    Relation,
    Value,
    combined_inputs,
    derived,
    either,
    opaque,
    unknown_parts,
    value_of,
)
from metadata_assets.lineage.schema import Table
from metadata_assets.lineage.scope import Scope, Source

_PAIRS = "key value"
_SQLITE_JSON = "key value type atom id parent fullkey path"
# Built-in functions whose every output comes from their arguments, with the columns they return.
_BUILT_IN = {
    **dict.fromkeys(("json_each", "jsonb_each", "json_each_text", "jsonb_each_text", "each"), _PAIRS),
    **dict.fromkeys(("json_array_elements", "json_array_elements_text", "string_split"), "value"),
    **dict.fromkeys(("jsonb_array_elements", "jsonb_array_elements_text"), "value"),
    **dict.fromkeys(("split_to_table", "strtok_split_to_table"), "seq index value"),
    **dict.fromkeys(("variant_explode", "variant_explode_outer"), "pos key value"),
    **dict.fromkeys(("numbers", "numbers_mt"), "number"),
    "json_tree": _SQLITE_JSON,
    "openjson": "key value type",
    "flatten": "seq key path index value this",
    "generator": "",
    **{
        name: name
        for name in (
            *("generate_series", "generate_subscripts", "range", "string_to_table", "regexp_split_to_table"),
            *(
                "regexp_matches",
                "json_object_keys",
                "jsonb_object_keys",
                "jsonb_path_query",
                "skeys",
                "svals",
            ),
        )
    },
}
# As above, but the columns are whatever the call or its alias declares.
_DECLARED_BY_CALLER = frozenset(
    {
        f"{json}_{verb}_{what}"
        for json in ("json", "jsonb")
        for verb in ("to", "populate")
        for what in ("record", "recordset")
    }
    | {"json_tuple", "parse_url_tuple", "nodes", "json_table", "xmltable"}
)
_POSITION = Name("pos")


def function_source(call: exp.Expr, holder: exp.Expr, scope: Scope) -> Source:
    """The source that `call` makes. `holder` is the node that carries its alias."""
    context = scope.context
    if not holder.alias and not holder.alias_column_names:
        holder = call
    alias = holder.args.get("alias")
    path = (context.name(alias.this),) if isinstance(alias, exp.TableAlias) and alias.this else ()
    names = alias_columns(holder, context)
    if isinstance(call, exp.Values):
        return Source(path, renamed(values_relation(call, scope), names, context), is_aliased=True)
    if path_read := _file_read(call):
        return Source(path, renamed(context.read(Table(path_read)), names, context), is_aliased=True)

    star: Sequence[Item] | None = None
    if isinstance(call, exp.Unnest) and context.rules.family in ("bigquery", "redshift") and len(names) < 2:
        offset = call.args.get("offset")
        position = context.name(offset) if isinstance(offset, exp.Expr) else None
        return element_source(call.expressions[0], next(iter([*names, *path]), None), position, scope)
    if isinstance(call, exp.Unnest):
        items = _unnested(call, names, path, scope)
    else:
        has_ordinality = bool(holder.args.get("ordinality"))
        items = list(generated_columns(call, names, scope, has_ordinality=has_ordinality))
        star = items
        first = items[0] if items else None
        if isinstance(first, Column) and first.name == Name("col") and isinstance(call, exp.Explode):
            # Without a declared type, what was exploded may be a map.
            is_typed = bool(evaluate(call.this, scope).declared_type)
            items = [*items, *(Column(Name(word), first.value) for word in _PAIRS.split() if not is_typed)]
        is_scalar = len(items) == 1 + has_ordinality and context.rules.family in ("postgres", "generic")
        if is_scalar and path and not names and isinstance(first, Column):
            # PostgreSQL lets the alias of a one-column function name that column.
            items = [*items, Column(path[0], first.value)]
            star = star if first.name.text == "value" else [items[-1], *star[1:]]
    rows = combined_inputs(map(value_of, items), IMPLIED_JOIN)
    return Source(path or (Name(_function_name(call, scope)),), Relation(items, rows), star, is_aliased=True)


def zipped_functions(node: exp.Table, scope: Scope) -> Relation:
    """PostgreSQL's `ROWS FROM (f(), g())`: the columns of each function, side by side."""
    items: list[Item] = []
    for call in node.args["rows_from"]:
        items += function_source(call.this if isinstance(call, exp.Table) else call, call, scope).star_items
    values = [value_of(item) for item in items]
    if node.args.get("ordinality"):
        items.append(Column(Name("ordinality"), opaque(either(values))))
    return Relation(items, combined_inputs(values, IMPLIED_JOIN))


def element_source(array: exp.Expr, alias: Name | None, position: Name | None, scope: Scope) -> Source:
    """An array whose alias means the element itself, and whose elements' fields can be named bare."""
    value = evaluate(array, scope)
    element = _element(value, array)
    label = f"UNNEST({scope.context.text(array)[:40]})"
    own = [Column(alias or Name("f0_"), element)]
    fields: Sequence[Item] = []
    if element.fields:
        fields = element.fields().items
    elif isinstance(array, exp.Column | exp.Dot | exp.Bracket) and not holds_scalars(value):
        fields = [unknown_parts(label, element, is_unlikely=alias is not None)]
    numbered = [Column(position, opaque(element))] if position else []
    star = fields if element.fields or (fields and not alias) else own
    rows = combined_inputs([element], IMPLIED_JOIN)
    return Source((), Relation([*own, *fields, *numbered], rows), [*star, *numbered], is_aliased=True)


def values_relation(node: exp.Values, scope: Scope) -> Relation:
    rows = [
        row.expressions if isinstance(row, exp.Tuple | exp.Anonymous) else [row] for row in node.expressions
    ]
    stem, first = {
        "duckdb": ("col", 0),
        "spark": ("col", 1),
        "hive": ("col", 1),
        "trino": ("_col", 0),
        "mysql": ("column_", 0),
    }.get(scope.context.rules.family, ("column", 1))
    columns = []
    for position, cells in enumerate(zip(*rows, strict=False)):
        value = either([evaluate(cell, scope) for cell in cells])
        name = cells[0].alias or f"{stem}{position + first}"
        columns.append(Column(Name(name), Value(value.inputs, value.fields, cells[:10])))
    return Relation(columns)


def generated_columns(
    call: exp.Expr, names: Sequence[Name], scope: Scope, *, has_ordinality: bool = False
) -> Sequence[Item]:
    context = scope.context
    if isinstance(call, exp.Stack):
        return _stacked(call, names, scope)
    function = _function_name(call, scope)
    if isinstance(call, exp.Explode | exp.Inline) and function != "flatten":
        return _exploded(call, names, scope)
    if function == "inline_outer":
        return _spread(_element(evaluate(call.expressions[0], scope), call), names, function)

    if function == "table" and isinstance(collection := next(call.iter_expressions(), None), exp.Column):
        element = _element(evaluate(collection, scope), call)  # Oracle's nested tables.
        return [Column(Name("column_value"), element), unknown_parts("TABLE", element, is_unlikely=True)]

    value = Value(inputs_of([call], scope, TRANSFORMATION), makers=(call,))
    declared = _declared_columns(call)
    if function not in _BUILT_IN and function not in _DECLARED_BY_CALLER:
        context.gap(f"table function {function} may read tables and columns that the SQL does not show")
    if function == "json_each" and context.rules.family in ("sqlite", "duckdb"):
        function = "json_tree"
    if not declared and function in _BUILT_IN:
        is_tsql_series = function == "generate_series" and context.rules.family == "tsql"
        words = "value" if is_tsql_series else _BUILT_IN[function]
        if function == "string_split" and len(call.expressions) > 2:
            words += " ordinal"
        words = "id" if function == "range" and context.rules.family == "spark" else words
        declared = [Name(word) for word in words.split()] + [Name("ordinality")] * has_ordinality
    elif not declared and not names:
        return [unknown_parts(function, value)]
    # An alias renames by position; what SQLGlot fills in for FLATTEN must match in any letter case.
    listed = [Name(name.text.lower()) for name in names] if function == "flatten" else names
    return [Column(name, value) for name in [*listed, *declared[len(names) :]]]


def _function_name(call: exp.Expr, scope: Scope) -> str:
    if isinstance(call, exp.Dot):
        is_method = call.expression.name.lower() == "nodes" or call.this.name.lower() == "pg_catalog"
        return call.expression.name.lower() if is_method else scope.context.text(call).partition("(")[0]
    if isinstance(call, exp.Anonymous):
        return call.name.lower()
    if isinstance(call, exp.GenerateSeries):
        return "range" if call.args.get("is_end_exclusive") else "generate_series"
    if isinstance(call, exp.Explode) and scope.context.rules.family == "snowflake":
        return "flatten"
    return scope.context.text(call).partition("(")[0].strip().lower()


def _declared_columns(call: exp.Expr) -> list[Name]:
    if not isinstance(call, exp.JSONTable | exp.XMLTable | exp.OpenJSON):
        return []
    definitions = call.find_all(exp.JSONColumnDef, exp.ColumnDef, exp.OpenJSONColumnDef, bfs=False)
    return [Name(definition.name) for definition in definitions if definition.this]


def _file_read(call: exp.Expr) -> str | None:
    """The path in `read_parquet('orders.parquet')`, which then serves as the table's name."""
    is_reader = isinstance(call, exp.ReadCSV | exp.ReadParquet) or (
        isinstance(call, exp.Anonymous)
        and (call.name.lower().startswith("read_") or call.name.lower().endswith("_scan"))
    )
    arguments = [
        argument
        for argument in call.iter_expressions()
        if not isinstance(argument, exp.EQ | exp.PropertyEQ | exp.Kwarg)
    ]
    return arguments[0].name if is_reader and len(arguments) == 1 and arguments[0].is_string else None


def _element(array: Value, maker: exp.Expr) -> Value:
    element = derived(array, TRANSFORMATION)
    return Value(element.inputs, element.fields, (maker,))


def _spread(element: Value, names: Sequence[Name], label: str) -> Sequence[Item]:
    """The fields of an element as columns, under `names` if there are any."""
    fields = element.fields() if element.fields else None
    if not names:
        return fields.items if fields else [unknown_parts(label, element)]
    if fields and not fields.unknown and len(fields.items) == len(names):
        return [Column(name, field.value) for name, field in zip(names, fields.columns, strict=True)]
    return [Column(name, opaque(element)) for name in names]


def _exploded(call: exp.Expr, names: Sequence[Name], scope: Scope) -> Sequence[Item]:
    value = evaluate(call.this, scope)
    element = _element(value, call)
    numbered: list[Item] = []
    if isinstance(call, exp.Posexplode):
        numbered, names = [Column(names[0] if names else _POSITION, opaque(element))], names[1:]
    if isinstance(call, exp.Inline) or len(names) > 1:
        return [*numbered, *_spread(element, names, "inline")]
    if names:
        return [*numbered, Column(names[0], element)]
    defaults = _PAIRS.split() if is_map(value) else ["col"]
    return [*numbered, *(Column(Name(name), element) for name in defaults)]


def _stacked(call: exp.Stack, names: Sequence[Name], scope: Scope) -> Sequence[Item]:
    cells = [evaluate(cell, scope) for cell in call.expressions]
    height = int(call.this.name) if call.this.is_int else 1
    width = len(names) or -(-len(cells) // max(height, 1))
    names = names or [Name(f"col{position}") for position in range(width)]
    return [
        Column(name, _element(either(cells[position::width] or [CONSTANT]), call))
        for position, name in enumerate(names)
    ]


def _unnested(call: exp.Unnest, names: Sequence[Name], path: Sequence[Name], scope: Scope) -> list[Item]:
    """Standard UNNEST: a column for each array, though Trino gives two for a map and one a field for rows."""
    family = scope.context.rules.family
    arrays = [evaluate(array, scope) for array in call.expressions]
    elements = [_element(array, call) for array in arrays]
    items: list[Item] = []
    if len(arrays) == 1 and (
        len(names) > 1 or (family == "trino" and not names and not holds_scalars(arrays[0]))
    ):
        items += _spread(elements[0], names, "UNNEST")
    elif len(names) > len(arrays):
        widths = [
            2 if is_map(array) else len(array.fields().items) if array.fields else 1 for array in arrays
        ]
        if sum(widths) != len(names):
            scope.context.gap("the columns of UNNEST cannot be matched to its arrays without their types")
            return [Column(name, CONSTANT) for name in names]
        for element, width in zip(elements, widths, strict=True):
            items += _spread(element, names[len(items) : len(items) + width], "UNNEST")
    else:
        default = path[0] if path and len(arrays) == 1 and family != "duckdb" else Name("unnest")
        padded = [*names, *[default] * (len(arrays) - len(names))]
        items += [Column(name, element) for name, element in zip(padded, elements, strict=True)]
    if offset := call.args.get("offset"):
        name = scope.context.name(offset) if isinstance(offset, exp.Expr) else Name("ordinality")
        items.append(Column(name, opaque(either(elements))))
    return items
