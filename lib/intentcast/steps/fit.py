"""`fit`: the part of training that needs no Spark, for a machine with GPUs."""

from intentcast.errors import UserError
from intentcast.locations import AnyPath
from intentcast.progress import Progress
from intentcast.training.fit import fit as fit_model
from intentcast.training.fitted import Fitted


def fit(folder: AnyPath, progress: Progress) -> Fitted:
    """Fit a model to the examples that `train` has prepared in `folder`, and save it there."""
    if not (folder / "prepared.json").is_file():
        raise UserError(f"{folder} holds no prepared examples.\nThis machine must reach the warehouse as `train` does.")
    with progress.stage("Fitting the model") as report:
        fitted = fit_model(folder, report)
    fitted.save(folder)
    return fitted
