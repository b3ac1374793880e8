from . import datasets as datasets
from . import plot as plot
from .estimators.lda import LDA as LDA
from .estimators.pam import PAM as PAM
from .estimators.pam import PAMCV as PAMCV
from .estimators.panel import SDACV as SDACV
from .estimators.scrda import SCRDA as SCRDA
from .estimators.scrda import SCRDACV as SCRDACV
from .estimators.sda import SDA as SDA
from .estimators.survival import SurvivalPAMCV as SurvivalPAMCV
from .files import read as read
from .signature import Signature as Signature
from .studies.comparison import compare as compare
from .studies.evaluation import evaluate as evaluate
from .studies.permutation import permutation_fdr as permutation_fdr

__version__: str
