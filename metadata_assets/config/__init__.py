"""`assay.yaml` and the folders of a workspace."""
