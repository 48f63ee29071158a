"""The published models and the seven studies. The nightly job does not load them."""
