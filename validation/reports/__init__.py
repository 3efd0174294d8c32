"""Reports, made from verdicts alone: for the terminal, and as JSON, JUnit and HTML."""

from clvet.validation.reports.grouping import Group, group_failures
from clvet.validation.reports.report import Report, Station

__all__ = ["Group", "Report", "Station", "group_failures"]
