"""From what a user calls a task to the task, and to a record of it."""

from scaleup import references, text
from scaleup.errors import InputError
from scaleup.records.model import TaskInfo
from scaleup.records.problem import Problem
from scaleup.references import Reference
from scaleup.tasks.absorbed import ABSORBED
from scaleup.tasks.data import Data
from scaleup.tasks.grouped import GROUPED
from scaleup.tasks.ols import OLS
from scaleup.tasks.protocol import Task
from scaleup.tasks.ridge import RIDGE
from scaleup.tasks.robust import ROBUST
from scaleup.tasks.weighted import WEIGHTED

BUILT_IN = {task.name: task for task in (OLS, WEIGHTED, RIDGE, ROBUST, GROUPED, ABSORBED)}


def refer(given: object) -> Reference:
    if isinstance(given, Task):
        return references.pickled(given.name, given)
    if given in list(BUILT_IN):
        return Reference(str(given))
    if isinstance(given, str) and (reference := references.located(given, "task")):
        return reference
    choices = f"choose from {text.listed(BUILT_IN)}, or give file.py:name or a scaleup.Task"
    raise InputError(f"unknown task {text.listed([given])}: {choices}")


def resolve(reference: Reference) -> Task:
    if reference.target is None:
        return BUILT_IN[reference.name]
    task = references.load(reference.target)
    if not isinstance(task, Task):
        raise InputError(f"{reference.name} is not a task: name a scaleup.Task")
    if task.name in BUILT_IN:
        raise InputError(f"the task {text.listed([task.name])} has the name of one of scaleup's: rename it")
    return task


def describe(reference: Reference, problem: Problem) -> TaskInfo:
    """A few rows of one of its problems show whether the task builds on the sweep's table, and has groups."""
    task = resolve(reference)
    draw = Data(problem).draw(0, min(problem.n, 4))
    task.rows(draw)
    return TaskInfo(task.name, draw.used_table, list(task.usages), draw.used_groups, task.usages)
