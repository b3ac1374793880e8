"""Names of genes and samples: matching them, and what they say."""

from shrinkda._names.headings import describes_samples
from shrinkda._names.human import is_counter
from shrinkda._names.matching import GeneMap, Match, match_genes, match_samples

__all__ = ["GeneMap", "Match", "describes_samples", "is_counter", "match_genes", "match_samples"]
