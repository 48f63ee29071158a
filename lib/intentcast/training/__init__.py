"""Fits models: Spark prepares batches, and Petastorm feeds them to Keras and LightGBM."""
