"""The columns. Each function yields a description of every breach of its kind."""

from tests.chaos.audit import coordination, jobs, options, processes, workflows

COLUMNS = [
    column
    for module in (jobs, coordination, workflows, options, processes)
    for column in module.COLUMNS
]
