"""The few files that are read from the repository itself, as data: changed seeds, and matching rules."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from metadata_assets.errors import InputError
from metadata_assets.gate.catalog.files import File, Read
from metadata_assets.gate.catalog.session import CatalogGate
from metadata_assets.gate.evidence import MISSING, Evidence, Gap
from metadata_assets.gate.files import header_in
from metadata_assets.github.client import Repo
from metadata_assets.lineage.dbt import DbtProject

_MOST_SEEDS = 50


def seed_columns(project: DbtProject, other: DbtProject, read: Read) -> Iterator[tuple[str, list[str]]]:
    """By checksum, the headers of the seeds that the other side lacks. One that is not read becomes a gap."""
    known = {node.checksum for node in other.nodes.values()}
    seeds = [n for n in project.nodes.values() if n.resource_type == "seed" and n.checksum not in known]
    for seed in seeds[:_MOST_SEEDS]:
        if seed.checksum and seed.path and (content := read(seed.path)):
            for header in header_in(content, seed):
                yield seed.checksum, header


def rule_evidence(
    catalog: CatalogGate, read_in_force: Read, repo: Repo, path: str, base_sha: str, head_sha: str
) -> Evidence:
    """The repository's assay.yaml is read as a proposal for matching rules, and never as policy."""
    folder, name = posixpath.split(path)
    read_base, read_head = reader(repo, base_sha, folder), reader(repo, head_sha, folder)

    def read_proposed(named: str) -> bytes | None:
        """A file that the change leaves alone proposes nothing, even if the server has another version."""
        content = read_head(named)
        return (content and content == read_base(named) and read_in_force(named)) or content

    base, head = read_base(name), read_head(name)
    if base is None and head is None:
        return Evidence()
    proposed = File(path, head or b"")
    with suppress(InputError):
        return catalog.rule_evidence(proposed, read_proposed, File(path, base or b""))
    try:
        # The fault may be the base's, and this the change that mends it.
        return catalog.rule_evidence(proposed, read_proposed)
    except InputError as error:
        gap = Gap(MISSING, path, str(error).rstrip("."), cure="Mend the file.")
        return Evidence(gaps=() if head == base else (gap,))


def repository_path(folder: str, path: str) -> str | None:
    """None for one that leaves the repository. The head chooses `path`, and it goes into URLs."""
    joined = posixpath.normpath(posixpath.join(folder.strip("/"), path.replace("\\", "/")))
    return joined if joined.isprintable() and joined.partition("/")[0] not in ("", ".", "..") else None


def reader(repo: Repo, sha: str, folder: str) -> Read:
    return lambda path: repo.file(whole, sha) if (whole := repository_path(folder, path)) else None
