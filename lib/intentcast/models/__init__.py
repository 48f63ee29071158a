"""The models and their inputs. Nothing here imports Spark."""

import warnings

# Keras says this of layers that do use their mask. The tests check that padding moves no score.
warnings.filterwarnings("ignore", "Layer .* was passed an input with a mask")
