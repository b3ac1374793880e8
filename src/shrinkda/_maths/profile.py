"""What the training samples look like on a rule's genes, for checking new samples against."""

from dataclasses import dataclass

from shrinkda._backend import Host
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.rule import LinearRule


@dataclass(frozen=True)
class Profile:
    n_samples: int


def describe(data: Matrix, y: Host, rule: LinearRule) -> Profile:
    return Profile(data.n)
