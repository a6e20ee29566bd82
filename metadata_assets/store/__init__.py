"""The store: its schema and migrations, the ledger and the findings."""
