"""From segments to audience files: consent, contact details, destinations and removals."""
