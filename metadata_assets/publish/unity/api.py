"""What the open-source server and Databricks both do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from metadata_assets.publish.http import Http, segment
from metadata_assets.publish.target import Json

_ROOT = "api/2.1/unity-catalog"


class Api(ABC):
    """`kind` is catalog, schema or table, and `name` a full name."""

    @abstractmethod
    def get(self, kind: str, name: str) -> Json | None: ...

    @abstractmethod
    def create(self, kind: str, body: Json) -> Json: ...

    @abstractmethod
    def delete(self, kind: str, name: str) -> None:
        """Never by force, so a catalog or schema that holds anything is refused."""

    @abstractmethod
    def grants(self, kind: str, name: str) -> dict[str, list[str]]: ...

    @abstractmethod
    def change_grants(
        self, kind: str, name: str, principal: str, add: Sequence[str], remove: Sequence[str] = ()
    ) -> None: ...


class OpenSourceApi(Api):
    """Written out, since the project's client holds back pydantic, which Assay needs."""

    def __init__(self, http: Http) -> None:
        self._http = http
        http.use_token()
        # At a wrong address everything is "not found", which would pass for "removed".
        http.request("GET", f"{_ROOT}/catalogs", params={"max_results": 1})

    def get(self, kind: str, name: str) -> Json | None:
        return self._http.get(f"{_ROOT}/{kind}s/{segment(name)}") or None

    def create(self, kind: str, body: Json) -> Json:
        return dict(self._http.request("POST", f"{_ROOT}/{kind}s", body, is_repeatable=False))

    def delete(self, kind: str, name: str) -> None:
        self._http.request("DELETE", f"{_ROOT}/{kind}s/{segment(name)}", missing_ok=True)

    def grants(self, kind: str, name: str) -> dict[str, list[str]]:
        found = self._http.get(f"{_ROOT}/permissions/{kind}/{segment(name)}") or {}
        return {row["principal"]: row["privileges"] for row in found.get("privilege_assignments") or []}

    def change_grants(
        self, kind: str, name: str, principal: str, add: Sequence[str], remove: Sequence[str] = ()
    ) -> None:
        changes = [{"principal": principal, "add": list(add), "remove": list(remove)}]
        self._http.request("PATCH", f"{_ROOT}/permissions/{kind}/{segment(name)}", {"changes": changes})
