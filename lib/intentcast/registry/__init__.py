"""Runs and registered models in MLflow. Only this layer imports it."""
