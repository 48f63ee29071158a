"""What `init` does: looks at unknown logs and guesses their settings."""
