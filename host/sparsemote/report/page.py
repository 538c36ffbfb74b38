"""A page: one file that needs no other file and no network. The templates and scripts are in web/.

Charts are drawn by BokehJS, which is read from the installed bokeh package without importing it.
"""

import base64
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from numpy.typing import ArrayLike

from sparsemote.report.wording import counted, number, titled

_WEB = Path(__file__).parent / "web"


@cache
def _source(name: str) -> Markup:
    return Markup((_WEB / name).read_text("utf-8"))


@cache
def _library() -> Markup:
    bokeh = find_spec("bokeh")
    assert bokeh
    assert bokeh.origin
    folder = Path(bokeh.origin).parent / "server" / "static" / "js"
    return Markup("\n".join((folder / name).read_text("utf-8") for name in ("bokeh.min.js", "bokeh-api.min.js")))


_TEMPLATES = Environment(loader=FileSystemLoader(_WEB), autoescape=True, undefined=StrictUndefined)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
_TEMPLATES.globals |= {"source": _source, "library": _library, "number": number, "titled": titled, "counted": counted}


def render_part(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def render_page(template: str, title: str, settings: object, data: object = None, **values: object) -> str:
    """The template extends base.html, which shows the title and any settings, and hands `data` to the script."""
    text = json.dumps(settings, indent=2, ensure_ascii=False) if settings else ""
    return render_part(template, title=title, settings=text, data=data, **values)


def packed(values: ArrayLike, kind: Literal["f4", "f8", "i4", "u2", "u1"] = "f4") -> dict[str, Any]:
    """A list or a table of numbers, NaN included, as `unpack` of page.js reads it. "f4" keeps seven digits."""
    with np.errstate(over="ignore"):  # what is too large for it becomes infinite, and is not drawn
        array = np.asarray(values, f"<{kind}")
    return {"packed": base64.b64encode(array.tobytes()).decode(), "type": kind, "shape": array.shape}
