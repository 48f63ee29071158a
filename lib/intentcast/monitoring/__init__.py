"""Live accuracy and drift of the published scores, and the alarms that call for retraining."""
