"""The warehouse: table declarations, Delta logs, transactions, the lease, and what is stale."""
