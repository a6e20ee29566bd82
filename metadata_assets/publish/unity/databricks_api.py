"""Databricks, through its own SDK. Plain JSON goes in and comes out, since that is what is remembered."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from databricks.sdk.config import Config
from databricks.sdk.core import ApiClient
from databricks.sdk.credentials_provider import credentials_strategy
from databricks.sdk.oauth import ClientCredentials
from databricks.sdk.service import catalog as sdk

from metadata_assets.config.publish import DatabricksSettings
from metadata_assets.errors import InputError
from metadata_assets.publish.http import Http, segment
from metadata_assets.publish.refusals import understood, unless_missing
from metadata_assets.publish.sdk_bridge import Bridge, origin, signing_in
from metadata_assets.publish.target import Json, RefusedError
from metadata_assets.publish.unity.api import Api

# Asks for pages of the size that the server likes.
_PAGED = 0
_CURES = {
    "catalog": "Create the catalog {name} there, with Assay as its owner, or name another under `catalog`.",
    "schema": "Assay needs USE CATALOG and CREATE SCHEMA on {catalog_name}.",
    "table": "Assay needs EXTERNAL USE SCHEMA on {catalog_name}.{schema_name}, even as its owner, and "
    "EXTERNAL USE LOCATION and CREATE EXTERNAL TABLE on the external location of {storage_location}.",
}
T = TypeVar("T")


def _client(settings: DatabricksSettings, http: Http) -> ApiClient:
    http.use_token()
    if settings.client_id and settings.client_secret_env:
        source = ClientCredentials(
            client_id=settings.client_id,
            client_secret=http.secret(settings.client_secret_env),
            token_url=f"{settings.url}/oidc/v1/token",
            scopes="all-apis",
            use_header=True,
            http_timeout_seconds=settings.timeout_seconds,
        )
        signing_in(http, lambda: source.token().access_token, "Check `client_id` and its secret.")
    # `Http` signs the requests. Left to itself, the SDK would try every login on the machine.
    unsigned = credentials_strategy("assay", [])(lambda config: dict)
    bridge = Bridge(http, skipped=["/.well-known/databricks-config"])
    try:
        config = Config(
            host=origin(settings.url), auth_type="assay", credentials_strategy=unsigned, http_adapter=bridge
        )
    except ValueError as error:
        said = http.scrubbed(str(error).partition(". Config:")[0])
        raise InputError(f"Check the DATABRICKS_… environment variables: {said}") from None
    return ApiClient(config)


class DatabricksApi(Api):
    """The SDK puts names into paths as they are, so they are escaped here."""

    def __init__(self, settings: DatabricksSettings, http: Http) -> None:
        client = _client(settings, http)

        def service(kind: Callable[[ApiClient], T]) -> T:
            """The SDK's constructors have no types."""
            return kind(client)

        self._tables, self._grants = service(sdk.TablesAPI), service(sdk.GrantsAPI)
        self._tags, self._lineage = service(sdk.EntityTagAssignmentsAPI), service(sdk.ExternalLineageAPI)
        self._external = service(sdk.ExternalMetadataAPI)
        self._kinds: dict[str, Any] = {
            "catalog": service(sdk.CatalogsAPI),
            "schema": service(sdk.SchemasAPI),
            "table": self._tables,
        }
        # At a wrong address everything is "not found", which would pass for "revoked".
        with understood():
            next(self._kinds["catalog"].list(max_results=1), None)

    def get(self, kind: str, name: str) -> Json | None:
        return unless_missing(lambda: dict(self._kinds[kind].get(segment(name)).as_dict()))

    def create(self, kind: str, body: Json) -> Json:
        cure = _CURES[kind].format_map(body)
        if kind == "table":
            table = sdk.TableInfo.from_dict(body)
            body = {field: getattr(table, field) for field in body}
        try:
            return dict(self._kinds[kind].create(**body).as_dict())
        except RefusedError as error:
            # A metastore without a storage root answers 400 to a new catalog.
            if error.status == 403 or (kind, error.status) == ("catalog", 400):
                raise RefusedError(f"{str(error).removesuffix('.')}. {cure}", error.status) from None
            raise

    def delete(self, kind: str, name: str) -> None:
        unless_missing(lambda: self._kinds[kind].delete(segment(name)))

    def schemas(self, catalog: str) -> list[str]:
        return [schema.full_name for schema in self._kinds["schema"].list(catalog, max_results=_PAGED)]

    def tables(self, schema: str) -> list[Json]:
        catalog, name = schema.split(".")
        return [t.as_dict() for t in self._tables.list(catalog, name, max_results=_PAGED, omit_columns=True)]

    def change_owner(self, table: str, owner: str) -> None:
        self._tables.update(segment(table), owner=owner)

    def grants(self, kind: str, name: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        tokens: list[str | None] = [None]
        while True:
            page = self._grants.get(kind, segment(name), max_results=_PAGED, page_token=tokens[-1])
            for row in page.privilege_assignments or []:
                found.setdefault(row.principal or "", []).extend(p.value for p in row.privileges or [])
            if not page.next_page_token:
                return found
            if page.next_page_token in tokens:
                raise RefusedError(f"The pages of grants on {name} go round in a circle.")
            tokens.append(page.next_page_token)

    def change_grants(
        self, kind: str, name: str, principal: str, add: Sequence[str], remove: Sequence[str] = ()
    ) -> None:
        change = sdk.PermissionsChange.from_dict({"principal": principal, "add": add, "remove": remove})
        self._grants.update(kind, segment(name), changes=[change])

    def tags(self, kind: str, name: str) -> dict[str, str]:
        return {tag.tag_key: tag.tag_value or "" for tag in self._tags.list(kind, segment(name))}

    def save_tag(self, kind: str, name: str, key: str, value: str, *, is_new: bool) -> None:
        tag = sdk.EntityTagAssignment(name, key, kind, tag_value=value or None)
        if is_new:
            self._tags.create(tag)
        else:
            self._tags.update(kind, segment(name), segment(key), tag, "tag_value")

    def delete_tag(self, kind: str, name: str, key: str) -> None:
        unless_missing(lambda: self._tags.delete(kind, segment(name), segment(key)))

    def external_metadata(self, name: str) -> Json | None:
        return unless_missing(lambda: self._external.get_external_metadata(segment(name)).as_dict())

    def save_external_metadata(self, body: Json, changed: Sequence[str] = ()) -> None:
        """Creates it, unless fields are named."""
        metadata = sdk.ExternalMetadata.from_dict(body)
        if changed:
            self._external.update_external_metadata(segment(body["name"]), metadata, ",".join(changed))
        else:
            self._external.create_external_metadata(metadata)

    def delete_external_metadata(self, name: str) -> None:
        unless_missing(lambda: self._external.delete_external_metadata(segment(name)))

    def links(self, end: Json, directions: Sequence[str] = ("UPSTREAM", "DOWNSTREAM")) -> list[Json]:
        named = sdk.ExternalLineageObject.from_dict(end)
        return [
            row.external_lineage_info.as_dict()
            for direction in map(sdk.LineageDirection, directions)
            for row in self._lineage.list_external_lineage_relationships(named, direction)
            if row.external_lineage_info
        ]

    def save_link(self, link: Json, *, is_new: bool) -> None:
        if is_new:
            self._lineage.create_external_lineage_relationship(
                sdk.CreateRequestExternalLineage.from_dict(link)
            )
        else:
            update = sdk.UpdateRequestExternalLineage.from_dict(link)
            self._lineage.update_external_lineage_relationship(update, "columns")

    def delete_link(self, link: Json) -> None:
        request = sdk.DeleteRequestExternalLineage.from_dict(link)
        unless_missing(lambda: self._lineage.delete_external_lineage_relationship(request))
