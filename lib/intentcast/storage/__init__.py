"""The warehouse: table declarations, transactions, the lock, and what is stale."""
