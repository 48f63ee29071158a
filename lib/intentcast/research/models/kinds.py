"""The models of Bruun (2020) and of Piao, Lee and Sakai, with their published settings."""

from intentcast.models.kinds import NETWORK_GRID, Kind

PUBLISHED_LIMITS = {"natural": 36, "fibonacci": 33, "exponent": 31}
"""The number of steps that Piao, Lee and Sakai keep before each scheme of merging."""

_BRUUN = {"length_percentile": 99, "rare_page_percent": 1, "rare_click_percent": 1, "learning_rate": 0.001}
_BRUUN_GRID = {"batch_size": [32, 64, 128], "units": [32, 64, 128]}
_PIAO = {"resampling": "under", "dropout": 0.5, "batch_size": 128, "most_words": 5000, "fewest_people": 3}


def _bruun(*inputs: str, units: int, dropout: float, batch_size: int) -> Kind:
    dropouts = [round(dropout + step, 1) for step in (-0.1, 0, 0.1)]
    best = {"units": units, "dropout": dropout, "batch_size": batch_size}
    return Kind(inputs, {"bruun": 1}, _BRUUN | best, _BRUUN_GRID | {"dropout": dropouts})


def _bilstm(network: str, units: int) -> Kind:
    return Kind(("tokens", "dates"), {network: 1}, _PIAO | {"units": units}, NETWORK_GRID, PUBLISHED_LIMITS)


PUBLISHED_KINDS = {
    "most_frequent": Kind((), {}),
    "stratified": Kind((), {}),
    "length": Kind(("length",), {"logistic": 1}, _BRUUN | {"learning_rate": 0.05}),
    "demography": _bruun("demography", units=32, dropout=0.3, batch_size=64),
    "engineered": _bruun("engineered", units=128, dropout=0.3, batch_size=64),
    "sequential": _bruun("tokens", "gaps", units=64, dropout=0.4, batch_size=128),
    "engineered_demography": _bruun("engineered", "demography", units=128, dropout=0.3, batch_size=64),
    "sequential_demography": _bruun("tokens", "gaps", "demography", units=64, dropout=0.4, batch_size=128),
    "bilstm_simple": _bilstm("bilstm_simple", units=32),
    "bilstm_complex": _bilstm("bilstm_complex", units=128),
}
