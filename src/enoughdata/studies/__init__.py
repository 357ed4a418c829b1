"""The papers' experiments, each a short declaration with its claims."""

from enoughdata.studies._run import list_studies, run_study

__all__ = ["list_studies", "run_study"]
