"""Plants faults in OpenCL sources, and measures how many of them the cases catch."""

from clvet.validation.mutation.campaign import Campaign
from clvet.validation.mutation.equivalents import Equivalents
from clvet.validation.mutation.outcomes import Fate, Method, Result
from clvet.validation.mutation.population import Population
from clvet.validation.mutation.report import Finding, Report
from clvet.validation.mutation.source.faults import Fault
from clvet.validation.mutation.source.mutants import Mutant, mutants_of, sample

__all__ = [
    "Campaign",
    "Equivalents",
    "Fate",
    "Fault",
    "Finding",
    "Method",
    "Mutant",
    "Population",
    "Report",
    "Result",
    "mutants_of",
    "sample",
]
