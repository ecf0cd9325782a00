"""From a source and a request to the fitted model."""

from dataclasses import replace

import numpy as np

from scaleup.regression import ridge
from scaleup.regression.bounds import limits
from scaleup.regression.design import Design
from scaleup.regression.model import Model, model_of
from scaleup.regression.objective import Objective
from scaleup.regression.request import Request
from scaleup.regression.robust import robust
from scaleup.regression.solve import RESIDUAL_TOLERANCE, solve
from scaleup.regression.sources.source import Source
from scaleup_kernels.sums import PRECISE_ERROR


def modelled(source: Source, request: Request) -> Model:
    if not source.schema.extras.names and not any(request.penalties):
        design, objective = Design(source.schema), None
    else:
        design = Design.of(source)
        objective = Objective.of(source, design, request)
    schema = objective.schema if objective else source.schema
    box = None if request.bounds is None else limits(request.bounds, schema.x_names, request.intercept)
    while True:
        solution = solve(objective or source, request.intercept, request.underdetermined or any(request.penalties))
        model = model_of(design, schema, solution, request.intercept, box)
        if not (objective and objective.penalty) or _take_out_the_penalty(model, objective):
            break
        objective.costly = True
    if request.errors == "hc1" or (design.extras.keys and design.extras.index("cluster") is not None):
        model.robust = robust(model, source)
    return model


def _take_out_the_penalty(model: Model, objective: Objective) -> bool:
    """From the residual sums. The result says whether those are still accurate."""
    assert objective.unpenalised
    sums, with_penalty = objective.unpenalised, model.scaled_rss
    is_centred = [model.has_intercept and "intercept" not in held for held in model.held]
    model.penalty, model.solution = objective.penalty, replace(model.solution, sums=sums)
    model.scaled_rss = ridge.residual_sums(sums, model.scaled, with_penalty, model.penalty, is_centred)
    error = model.solution.elimination.residual_error * with_penalty
    return sums.error <= PRECISE_ERROR or bool(np.all(error <= RESIDUAL_TOLERANCE * model.scaled_rss))
