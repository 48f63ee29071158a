"""The published models. `intentcast.models.published` loads their parts by name. Nothing here imports Spark."""
