"""What came of earlier nights: accuracy, drift and lift, and the morning report that tells it."""
