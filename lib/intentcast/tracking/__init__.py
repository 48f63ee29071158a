"""The entry point of registered models. Each version stores this import path, so it cannot move."""
