"""The regression table, as text and as HTML."""

from dataclasses import asdict, dataclass
from html import escape

import numpy as np

from scaleup import text
from scaleup.regression.diagnostics import ResidualStatistics
from scaleup.regression.inference import Inference, Statistics
from scaleup.regression.model import Model, PerResponse
from scaleup_kernels.block import Floats

_MEASURES = {
    "r2": "R²",
    "adjusted_r2": "Adjusted R²",
    "f": "F",
    "f_p": "p (F)",
    "df_model": "Model df",
    "df_residual": "Residual df",
    "log_likelihood": "Log-likelihood",
    "condition_number": "Condition number",
    "aic": "AIC",
    "bic": "BIC",
    "residual_variance": "Residual variance",
    "residual_stderr": "Residual std. error",
    "omnibus": "Omnibus",
    "omnibus_p": "p (Omnibus)",
    "jarque_bera": "Jarque-Bera",
    "jarque_bera_p": "p (Jarque-Bera)",
    "skew": "Skew",
    "kurtosis": "Kurtosis",
    "durbin_watson": "Durbin-Watson",
    "correlation": "Correlation",
}
#: These count the coefficients as free, or rest on the standard errors.
_NOT_WITH_A_PENALTY = {"adjusted_r2", "f", "f_p", "df_model", "df_residual", "residual_stderr"}
_NOT_WITH_A_PENALTY |= {"log_likelihood", "aic", "bic", "condition_number"}


class Summary(str):
    """A string that shows without quotes at a prompt, and as tables in a notebook."""

    html = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


@dataclass(frozen=True)
class _Section:
    title: str
    coefficients: list[list[str]]
    measures: list[list[str]]
    notes: list[str]

    def as_text(self) -> str:
        halves = [text.aligned(self.measures[side::2]) for side in (0, 1)]
        measures = [f"{left}    {right}".rstrip() for left, right in zip(halves[0], [*halves[1], ""], strict=False)]
        parts = [[self.title], text.aligned(self.coefficients), measures, self.notes]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def as_html(self) -> str:
        def table(rows: list[list[str]], header: bool) -> str:
            tags = ["th" if header else "td"] + ["td"] * len(rows)
            cells = ("".join(f"<{t}>{escape(c)}</{t}>" for c in row) for row, t in zip(rows, tags, strict=False))
            return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"

        measures = [left + right for left, right in zip(self.measures[::2], [*self.measures[1::2], []], strict=False)]
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        tables = table(self.coefficients, True) + table(measures, False)
        # The class keeps MathJax from reading dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.title)}</b></p>{tables}{notes}</div>'


def summarise(
    model: Model, inference: Inference, statistics: Statistics, residuals: ResidualStatistics | None
) -> Summary:
    values = asdict(statistics) | {"r2": inference.r2}
    if residuals:
        values |= asdict(residuals)
    if model.schema.features > 1:
        del values["correlation"]
    if model.penalty:
        values = {key: value for key, value in values.items() if key not in _NOT_WITH_A_PENALTY}
    features = text.listed(model.schema.x_names)
    sections = []
    for response, name in enumerate(model.schema.y_names):
        title = f"{text.printable(name, 60)} on {features}: {model.n:,} rows"
        measures = [[label, _measure(values[key], response)] for key, label in _MEASURES.items() if key in values]
        coefficients = _coefficients(model, inference, statistics, response)
        sections.append(_Section(title, coefficients, measures, _notes(model, response)))
    summary = Summary("\n\n\n".join(section.as_text() for section in sections))
    summary.html = "".join(section.as_html() for section in sections)
    return summary


def _coefficients(model: Model, inference: Inference, statistics: Statistics, response: int) -> list[list[str]]:
    def of_every_term(of_intercept: PerResponse, of_slopes: Floats) -> Floats:
        if not model.schema.single:
            of_intercept, of_slopes = np.asarray(of_intercept)[response], of_slopes[response]
        return np.concatenate([np.asarray(of_intercept)[None], of_slopes])

    terms = zip(
        ["intercept", *model.schema.x_names],
        model.coefficients()[response],
        inference.stderr[response],
        of_every_term(statistics.intercept_t, statistics.t),
        of_every_term(statistics.intercept_p, statistics.p),
        of_every_term(statistics.intercept_interval, statistics.interval),
        strict=True,
    )
    rows = [
        [
            text.printable(name, 40),
            _number(coef),
            _number(stderr),
            _number(t, 4),
            _number(p, 3),
            *map(_number, interval),
        ]
        for name, coef, stderr, t, p, interval in terms
    ]
    heading = ["", "coefficient", "std. error", "z" if model.robust else "t", "p", "[2.5%", "97.5%]"]
    table = [heading, *(rows if model.has_intercept else rows[1:])]
    return [row[:2] for row in table] if model.penalty else table


def _notes(model: Model, response: int) -> list[str]:
    notes = table_notes(model.schema.left_out, model.solution.dropped)
    notes += _design_notes(model)
    if not model.has_intercept:
        notes.append("There is no intercept, so R² and F are uncentred.")
    if held := model.held[response]:
        active = ", ".join(f"{text.printable(name, 40)} = {value:g}" for name, value in held.items())
        notes.append(f"Active bounds: {active}. Standard errors and tests are not valid there, and are left out.")
    if model.undetermined:
        names = text.listed(model.undetermined_features)
        notes.append(
            f"Rank {model.parameters}: {names} are dependent or constant. The data does not fix their coefficients."
        )
    return notes


def _design_notes(model: Model) -> list[str]:
    design, notes = model.design, []
    names = {key.use: text.listed([key.name]) for key in design.extras.keys}
    if design.extras.is_weighted:
        notes.append(f"Weighted by {text.listed([design.extras.weights])}.")
    for category in design.categories:
        baseline = category.key.levels.values[category.used[:1]]
        notes.append(f"The levels of {text.listed([category.key.name])} are measured against {text.listed(baseline)}.")
    if design.groups:
        levels = text.counted(int(design.groups.is_used.sum()), "level")
        notes.append(f"Absorbed: {names['absorb']}, with {levels}. The intercept is the mean of theirs over the rows.")
    if model.penalty:
        notes.append(f"Ridge penalty {model.penalty:g}. Standard errors and tests are not valid, and are left out.")
    if model.robust and model.robust.clusters:
        notes.append(f"Standard errors are clustered by {names['cluster']}, in {model.robust.clusters:,} clusters.")
    elif model.robust:
        notes.append("Standard errors allow for unequal variances (HC1).")
    return notes


def table_notes(left_out: dict[str, str], dropped: int) -> list[str]:
    """What of the table was not used."""
    notes = []
    if left_out:
        columns = ", ".join(f"{text.listed([name])} ({why})" for name, why in left_out.items())
        notes.append(f"Left out: {columns}.")
    if dropped:
        notes.append(f"Dropped {text.counted(dropped, 'row')} with a missing value.")
    return notes


def _measure(value: int | PerResponse, response: int) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return _number(value[response] if isinstance(value, np.ndarray) else value)


def _number(value: float, digits: int = 6) -> str:
    return "-" if np.isnan(value) else f"{value:.{digits}g}"
