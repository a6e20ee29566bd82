"""A Dagster logger that hands a run's events to whoever listens in this process."""

import logging

import dagster as dg

PROGRESS = logging.getLogger("assay.progress")
PROGRESS.propagate = False
PROGRESS.setLevel(logging.DEBUG)


@dg.logger({}, description="Feeds the progress lines of `assay run`.")
def progress_logger(_: dg.InitLoggerContext) -> logging.Logger:
    return PROGRESS
