"""The ledger holds all that stands, and gives out snapshots of it for jobs to work on."""
