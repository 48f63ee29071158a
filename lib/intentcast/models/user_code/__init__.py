"""Code that a setting names as `module:attribute`: how it is copied into a model, imported and called."""
