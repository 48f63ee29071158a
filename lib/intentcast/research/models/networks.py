"""The published networks, by the names that a `Kind` gives its members."""

from functools import partial

from intentcast.research.models.bilstm import bilstm
from intentcast.research.models.bruun import bruun, logistic

NETWORKS = {
    "logistic": logistic,
    "bruun": bruun,
    "bilstm_simple": partial(bilstm, depth=1),
    "bilstm_complex": partial(bilstm, depth=3),
}
