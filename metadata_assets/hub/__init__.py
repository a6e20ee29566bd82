"""The steps of the main job as plain functions. Dagster's assets and the sensors call these."""
