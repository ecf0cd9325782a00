"""The regression table, as text and as HTML."""

from dataclasses import asdict, dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from scaleup import text
from scaleup.regression.result import Fit

if TYPE_CHECKING:
    from scaleup.regression.diagnostics import ResidualStatistics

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


def summarise(fit: Fit, residuals: "ResidualStatistics | None") -> Summary:
    values = asdict(fit.statistics) | (asdict(residuals) if residuals else {})
    values |= {name: getattr(fit, name) for name in ("coef", "intercept", "stderr", "intercept_stderr", "r2")}
    if fit.schema.features > 1:
        del values["correlation"]
    sections = [
        _section(fit, k, {name: v[k] if np.ndim(v) and not fit.schema.single else v for name, v in values.items()})
        for k in range(fit.schema.responses)
    ]
    summary = Summary("\n\n\n".join(section.as_text() for section in sections))
    summary.html = "".join(section.as_html() for section in sections)
    return summary


def _section(fit: Fit, response: int, values: dict[str, Any]) -> _Section:
    columns = ("stderr", "t", "p", "interval")
    terms = list(zip(fit.features, values["coef"], *(values[name] for name in columns), strict=True))
    if fit.has_intercept:
        terms.insert(0, ("intercept", values["intercept"], *(values[f"intercept_{name}"] for name in columns)))
    table = [["", "coefficient", "std. error", "t", "p", "[2.5%", "97.5%]"]]
    for name, coef, stderr, t, p, interval in terms:
        numbers = [_number(coef), _number(stderr), _number(t, 4), _number(p, 3), *map(_number, interval)]
        table.append([text.printable(name, 40), *numbers])
    measures = [[label, _number(values[name])] for name, label in _MEASURES.items() if name in values]
    title = f"{text.printable(fit.responses[response], 60)} on {text.listed(fit.features)}: {fit.n:,} rows"
    return _Section(title, table, measures, _notes(fit, response))


def _notes(fit: Fit, response: int) -> list[str]:
    notes = table_notes(fit.schema.left_out, fit.dropped)
    if not fit.has_intercept:
        notes.append("There is no intercept, so R² and F are uncentred.")
    if held := fit.held[response]:
        active = ", ".join(f"{text.printable(name, 40)} = {value:g}" for name, value in held.items())
        notes.append(f"Active bounds: {active}. Standard errors and tests are not valid there, and are left out.")
    if fit.undetermined:
        names = text.listed(fit.features[index - 1] for index in fit.undetermined if index)
        notes.append(f"Rank {fit.rank}: {names} are dependent or constant. The data does not fix their coefficients.")
    return notes


def table_notes(left_out: dict[str, str], dropped: int) -> list[str]:
    """What of the table was not used."""
    columns = ", ".join(f"{text.listed([name])} ({why})" for name, why in left_out.items())
    notes = [f"Left out: {columns}."] if columns else []
    return notes + [f"Dropped {dropped:,} row{'s' * (dropped != 1)} with a missing value."] * bool(dropped)


def _number(value: Any, digits: int = 6) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if np.isnan(value) else f"{value:.{digits}g}"
