"""The logic of `init`: inspects unknown logs and infers their settings."""
