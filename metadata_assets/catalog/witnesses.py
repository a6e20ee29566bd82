"""Who can say something about a node. A witness's name starts with its sort."""

HARVEST_WITNESS = "harvest:{source}"
SQL_WITNESS = "sql:{source}"
QUERIES_WITNESS = "queries:{namespace}"
SETTINGS_WITNESS = "assay.yaml:{source}"
# What assay.yaml says of tables that belong to no source of its own.
CATALOG_SETTINGS = SETTINGS_WITNESS.format(source="")
PERSON = "person:"
# A job tells what it wrote as one witness, and what it found in its inputs as another.
JOB_WITNESS = "job:{namespace}:{name}"
READER_WITNESS = "reader:{namespace}:{name}"
OWN_JOBS = "assay"
PRODUCER_WITNESS = "producer:{producer}"
DEBEZIUM_WITNESS = "debezium:{server}"


def is_harvest(witness: str) -> bool:
    return witness.startswith("harvest:")


def source_of(witness: str) -> str:
    """The source that a harvest read."""
    return witness.partition(":")[2]


def is_job(witness: str) -> bool:
    return witness.startswith("job:")


def is_reader(witness: str) -> bool:
    return witness.startswith("reader:")


def is_event(witness: str) -> bool:
    return witness.startswith(("job:", "reader:", "producer:", "debezium:"))


def is_dated(witness: str) -> bool:
    """Whether its time is when a use began. The hub's jobs only report what assay.yaml has asked for."""
    return is_event(witness) and not witness.startswith(JOB_WITNESS.format(namespace=OWN_JOBS, name=""))


def authority(witness: str) -> int:
    """Whose owner or description wins: a person, assay.yaml, a harvest, a writer, and last a reader."""
    if is_event(witness):
        return 0 if is_reader(witness) else 1
    return {PERSON: 4, CATALOG_SETTINGS: 3}.get(witness, 2)
