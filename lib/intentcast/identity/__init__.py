"""Links devices into people by their logins, and says whose each row is."""
