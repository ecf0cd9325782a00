"""How each backend is drawn. A name always gets the same colour, and a marker tells apart those that share a hue."""

import colorsys
import zlib

from matplotlib.colors import to_hex, to_rgb

from scaleup.drawing import Style
from scaleup.report.curves import Curve

# The palettes of Okabe and Ito and of Paul Tol, both made for colour-blind readers. A library keeps to one hue.
_KNOWN = {
    "fused": ("#D55E00", "o"),
    "fused-gpu": ("#000000", "o"),
    "fused-dask": ("#661100", "p"),
    "numpy-lstsq": ("#0072B2", "s"),
    "numpy-normal": ("#56B4E9", "D"),
    "numpy-blocked": ("#004488", "X"),
    "numba-loop": ("#009E73", "v"),
    "jax-normal": ("#AA4499", "^"),
    "jax-normal-gpu": ("#AA4499", "v"),
    "polars-ds": ("#CC6677", "s"),
    "duckdb": ("#997700", "D"),
    "pyfixest": ("#332288", "P"),
    "fereg": ("#EE3377", "*"),
    "numpy-polyfit": ("#332288", "v"),
    "covariance": ("#6699CC", "^"),
    "scipy-linregress": ("#999933", "<"),
    "statsmodels": ("#000000", "p"),
    "sklearn": ("#117733", ">"),
    "sklearnex": ("#44AA99", "h"),
    "gekko": ("#888888", "*"),
    "torch-lstsq": ("#882255", "P"),
    "torch-normal": ("#CC79A7", "d"),
    "torch-mlp": ("#E69F00", "o"),
    "torch-lstsq-gpu": ("#882255", "s"),
    "torch-normal-gpu": ("#CC79A7", "D"),
    "torch-mlp-gpu": ("#997700", "s"),
    "cupy-lstsq": ("#117733", "s"),
    "cupy-normal": ("#44AA99", "D"),
    "cupy-tsqr": ("#999933", "^"),
    "cuml": ("#332288", "h"),
    "dask-lstsq": ("#DDAA33", "s"),
}
_OTHER_COLOURS = ("#AA4499", "#009E73", "#CC6677", "#004488", "#DDAA33", "#EE3377", "#555555")
_OTHER_MARKERS = "osD^vP*h<>p"
_RUN_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#000000", "#882255", "#999933", "#332288", "#888888", "#EE3377"),
)
_RUN_DASHES = ("-", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))


def style_of(curve: Curve) -> Style:
    name = curve.info.name
    key = zlib.crc32(name.encode(errors="replace"))
    colour, marker = _KNOWN.get(name) or (_OTHER_COLOURS[key % 7], _OTHER_MARKERS[key % 11])
    own, transferred = name.startswith("fused"), curve.info.on_gpu and curve.placement == "host"
    return {
        "color": colour,
        "marker": marker,
        "markersize": 5.5 if own else 4.5,
        "markerfacecolor": "white" if transferred else colour,
        "linewidth": 2.8 if own else 1.3,
        "linestyle": "--" if transferred else _RUN_DASHES[curve.run_index % len(_RUN_DASHES)],
        "zorder": 4 if own else 3,
    }


def on_dark(colour: str) -> str:
    """The same hue, light enough for a dark page."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*to_rgb(colour))
    return to_hex(colorsys.hls_to_rgb(hue, 0.92 if lightness == 0 else max(lightness, 0.58), saturation))


def colour_of_run(index: int) -> str:
    return _RUN_COLOURS[index % len(_RUN_COLOURS)]
