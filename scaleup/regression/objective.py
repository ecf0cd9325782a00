"""What the solver minimises, as sums: those of a design's columns, with any penalty added."""

from dataclasses import dataclass, replace
from functools import partial, reduce

from scaleup.errors import InputError
from scaleup.regression import ridge
from scaleup.regression.design import Design, require_ordinary
from scaleup.regression.request import Request
from scaleup.regression.sources.source import Measure, Preview, Schema, Source, Tally
from scaleup_kernels.block import Result
from scaleup_kernels.passes import LARGEST, SMALLEST, Pass
from scaleup_kernels.sums import Sums


@dataclass
class Objective:
    source: Source
    design: Design
    request: Request
    schema: Schema
    costly: bool
    #: What the last pass found: the penalty that it chose, and the sums without that.
    penalty: float = 0.0
    unpenalised: Sums | None = None

    @staticmethod
    def of(source: Source, design: Design, request: Request) -> "Objective":
        schema = design.schema
        if all(request.penalties):
            schema = replace(schema, precision=[ridge.PRECISION] * schema.features)
        return Objective(source, design, request, schema, source.costly)

    def preview(self) -> Preview | None:
        return self.source.preview()

    def reduce(self, measure: Pass) -> Tally[Sums]:
        penalties = self.request.penalties
        folds, dropped = self._folds(measure, is_one=len(penalties) == 1)
        if not any(fold.rows for fold in folds):
            if self.schema.extras.is_weighted and folds:
                raise InputError("every weight is zero: give some rows a weight above zero")
            return Tally(None, dropped)
        sums = reduce(Sums.merged, folds)
        if not SMALLEST < sums.weight / sums.rows < LARGEST:
            raise InputError(f"the weights are all under {SMALLEST:.0e}: rescale them")
        if not any(penalties):
            return Tally(sums, dropped)
        require_ordinary(sums)
        self.unpenalised, self.penalty = sums.unscaled(), penalties[0]
        if len(penalties) > 1:
            if sum(bool(fold.rows) for fold in folds) < ridge.FOLDS:
                raise InputError(f"too few rows: each of the {ridge.FOLDS} folds that choose the penalty needs one")
            folds = [fold.unscaled() for fold in folds]
            self.penalty = ridge.best_penalty(folds, penalties, self.request.intercept, self.schema.responses)
        return Tally(ridge.penalised(self.unpenalised, self.schema.features, self.penalty), dropped)

    def _folds(self, measure: Pass, is_one: bool) -> tuple[list[Sums], int]:
        """The sums of those that have rows, and the count of dropped rows."""
        if not self.schema.extras.keys:
            return _measured(self.source, measure, is_one)
        found, dropped = _measured(self.source, self.design.summing(measure), is_one)
        return [self.design.finished(fold) for fold in found], dropped


def _measured(source: Source, measure: Measure[Result], is_one: bool) -> tuple[list[Result], int]:
    if is_one:
        whole = source.reduce(measure)
        return [whole.value] if whole.value else [], whole.dropped
    total = source.reduce_numbered(partial(ridge.Folding, measure))
    return [fold for fold in total.value.results if fold] if total.value else [], total.dropped
