"""Identity resolution: links devices into people by their logins, and assigns each row to a person."""
