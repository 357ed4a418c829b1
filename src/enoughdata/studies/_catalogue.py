"""Every study, by name."""

from enoughdata.studies._complexity.bottleneck import BOTTLENECK
from enoughdata.studies._complexity.nearest_neighbour_law import NEAREST_NEIGHBOUR_LAW
from enoughdata.studies._complexity.sample_complexity import SAMPLE_COMPLEXITY
from enoughdata.studies._foes.activations import ACTIVATIONS
from enoughdata.studies._foes.dogs import DOGS
from enoughdata.studies._foes.label_noise import LABEL_NOISE
from enoughdata.studies._foes.linear import LINEAR_CLASSIFICATION, LINEAR_REGRESSION
from enoughdata.studies._foes.mlp_mixtures import MLP_MIXTURES
from enoughdata.studies._foes.mlp_noise_kinds import MLP_NOISE_KINDS
from enoughdata.studies._foes.mlp_teacher import MLP_TEACHER
from enoughdata.studies._foes.mlp_width import MLP_WIDTH
from enoughdata.studies._foes.natural_mnist import NATURAL_MNIST
from enoughdata.studies._foes.sst2 import SST2
from enoughdata.studies._foes.synthetic_mnist import SYNTHETIC_MNIST

STUDIES = {
    study.name: study
    for study in (
        LINEAR_REGRESSION,
        LINEAR_CLASSIFICATION,
        LABEL_NOISE,
        MLP_TEACHER,
        MLP_MIXTURES,
        MLP_NOISE_KINDS,
        MLP_WIDTH,
        SYNTHETIC_MNIST,
        NATURAL_MNIST,
        ACTIVATIONS,
        DOGS,
        SST2,
        NEAREST_NEIGHBOUR_LAW,
        BOTTLENECK,
        SAMPLE_COMPLEXITY,
    )
}


def list_studies() -> dict[str, str]:
    """Each study's name, and what it is about."""
    return {name: study.title for name, study in STUDIES.items()}
