"""The commands on a user's own table."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from scaleup import text
from scaleup.errors import InputError

if TYPE_CHECKING:
    from scaleup.regression.correlations import Correlation
    from scaleup.regression.fitting import Missing
    from scaleup.regression.request import Errors
    from scaleup.regression.result import Fit

#: Up to this size a file is read a second time, for the residual statistics, without being asked.
_CHEAP_BYTES = 64 << 20

_File = Annotated[
    str, Argument(help="Text (also compressed), Parquet, Feather or .xlsx; a folder; or - for standard input.")
]
_Columns = Annotated[str | None, Option(metavar="A,B", help="The columns to use. By default, all the numeric ones.")]
_Missing = Annotated[str, Option(metavar="raise|drop", help="What to do with a row that has an empty or a bad cell.")]
_Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark, if the file leaves it open.")]
_Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet, if a workbook has several.")]
_Json = Annotated[bool, Option("--json", help="Print JSON.")]
_Plot = Annotated[Path | None, Option(metavar="FILE", help="Save a plot, as .png, .svg or .pdf.")]


def fit(
    file: _File,
    y: Annotated[list[str], Option(metavar="COLUMN", help="The response. Repeat it for several.")],
    x: _Columns = None,
    intercept: Annotated[bool, Option(help="Fit a constant term.")] = True,
    bound: Annotated[list[str] | None, Option(metavar="'NAME>=0'", help="Limit a coefficient. Repeatable.")] = None,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight. Zero leaves it out.")] = None,
    ridge: Annotated[str | None, Option(metavar="0.1,1", help="A penalty, or several to choose from.")] = None,
    errors: Annotated[str, Option(metavar="classical|hc1", help="hc1 allows for unequal variances.")] = "classical",
    cluster: Annotated[str | None, Option(metavar="COLUMN", help="Cluster the standard errors by it.")] = None,
    categorical: Annotated[str | None, Option(metavar="A,B", help="Features that are categories.")] = None,
    absorb: Annotated[str | None, Option(metavar="COLUMN", help="Give each of its levels an intercept.")] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Fit each of its groups apart.")] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Write the rows with fitted values and residuals: .csv or .parquet.")
    ] = None,
    missing: _Missing = "raise",
    decimal: _Decimal = None,
    sheet: _Sheet = None,
    residuals: Annotated[
        bool | None,
        Option(help="Read the file again for residual statistics. By default, for the table of a file under 64 MiB."),
    ] = None,
    as_json: _Json = False,
    plot: _Plot = None,
) -> None:
    """Fit a linear regression to the columns of a file."""
    from scaleup.regression.fitting import fit_file
    from scaleup.regression.groups import GroupFits

    if by is not None and (plot or residuals):
        raise InputError("--plot and --residuals do not go with --by: fit the group alone for those")
    bounds = _bounds(bound) if bound else None
    result = fit_file(
        file,
        y[0] if len(y) == 1 else y,
        text.names(x or ""),
        intercept,
        bounds,
        cast("Missing", missing),
        weights=weights,
        ridge=None if ridge is None else _penalties(ridge),
        errors=cast("Errors", errors),
        cluster=cluster,
        categorical=text.names(categorical or ""),
        absorb=absorb,
        by=by,
        predictions=predictions,
        decimal=decimal,
        sheet=sheet,
    )
    if isinstance(result, GroupFits):
        print(json.dumps(result.to_dict(), indent=1) if as_json else result.summary())
        return
    if residuals is None:
        size = (
            Path(file).stat().st_size
            if Path(file).is_file()
            else 8 * result.n * len(result.features + result.responses)
        )
        residuals = not as_json and size < _CHEAP_BYTES
    output = json.dumps(result.to_dict(residuals), indent=1) if as_json else result.summary(residuals)
    _finish(result, output, plot)


def corr(
    file: _File,
    x: _Columns = None,
    missing: _Missing = "raise",
    decimal: _Decimal = None,
    sheet: _Sheet = None,
    as_json: _Json = False,
    plot: _Plot = None,
) -> None:
    """Print the correlations between the columns of a file."""
    from scaleup.regression.correlations import correlation

    result = correlation(file, text.names(x or ""), cast("Missing", missing), decimal=decimal, sheet=sheet)
    _finish(result, json.dumps(result.to_dict(), indent=1) if as_json else str(result), plot)


def _finish(result: "Fit | Correlation", output: str, plot: Path | None) -> None:
    print(output, flush=True)  # first, so that a plot that cannot be saved does not cost the result
    if plot:
        result.plot(plot)


def _penalties(words: str) -> list[float]:
    try:
        return [float(word) for word in words.split(",")]
    except ValueError:
        raise InputError(f"cannot read --ridge {text.listed([words])}: write it like 0.1 or 0.1,1,10") from None


def _bounds(expressions: list[str]) -> dict[str, tuple[float, float]]:
    bounds: dict[str, tuple[float, float]] = {}
    for expression in expressions:
        try:
            name, lower, upper = _bound(expression)
        except ValueError:
            forms = "'x>=0', 'intercept<=5', '0<=x<=1' or 'x=2'"
            raise InputError(f"cannot read the bound {text.listed([expression])}: write it like {forms}") from None
        earlier = bounds.get(name, (lower, upper))
        bounds[name] = max(lower, earlier[0]), min(upper, earlier[1])
    return bounds


def _bound(expression: str) -> tuple[str, float, float]:
    parts = [part.strip() for part in re.split("(<=|>=|==?)", expression)]
    if len(parts) == 5 and parts[1] == parts[3] == "<=":
        return parts[2], float(parts[0]), float(parts[4])
    name, sign, number = parts
    return name, float("-inf" if sign == "<=" else number), float("inf" if sign == ">=" else number)
