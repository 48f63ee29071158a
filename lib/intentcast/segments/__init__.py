"""From scores to the groups of people that marketing acts on."""
