"""The morning report and the model card: self-contained HTML pages, with no scripts and nothing to fetch."""
