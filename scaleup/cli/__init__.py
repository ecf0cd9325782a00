"""The command line: it parses, calls and prints. Each command imports what it needs, so `--help` is instant."""

import io
import os
import sys
import warnings

import typer

from scaleup import text
from scaleup.cli import advising, fitting, gating, sweeping
from scaleup.errors import InputError

app = typer.Typer(
    help="Benchmark linear regression at scale, and fit it at the speed of memory.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    sweeping.run,
    sweeping.backends,
    sweeping.report,
    advising.advise,
    gating.compare,
    gating.history,
    fitting.fit,
    fitting.corr,
):
    app.command()(command)
app.command(context_settings={"ignore_unknown_options": True})(gating.gate)  # those are pytest's


def main() -> None:
    warnings.showwarning = _show_warning
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows and plain terminals lack most characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="scaleup", standalone_mode=False))
    except InputError as error:
        message = str(error)
    except BrokenPipeError:
        os._exit(0)
    except OSError as error:
        remedy = getattr(error, "__notes__", ["Check the path, its permissions and the free space."])
        message = " ".join([f"{error.filename or 'a file'}: {error.strerror or error}.", *remedy])
    except Exception as error:
        if not hasattr(error, "format_message"):  # typer's usage errors have no public class in common
            raise
        message = f"{error.format_message().rstrip('.')}; see --help"
    print(f"scaleup: {text.printable(message, 1000)}", file=sys.stderr)
    sys.exit(2)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"scaleup: warning: {text.printable(str(message))}", file=sys.stderr)
