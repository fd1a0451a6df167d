"""Put out a measurement: as tables in the terminal, as JSON, and as one self-contained page."""

import base64
import html
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.table import Table

from funduscope.system.console import show, show_json
from funduscope.system.storage import write_atomically

Report = dict[str, Any]

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #16232e; max-width: 64rem; margin: 2rem auto;
  padding: 0 1rem }
table { border-collapse: collapse; margin: 1.5rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #dde3e8 }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
th { border-bottom-color: #16232e }
figure { display: inline-block; margin: 0 .8rem .8rem 0; vertical-align: top; max-width: 100% }
img { max-width: 100% }
figcaption { width: 0; min-width: 100%; overflow-wrap: anywhere }
figcaption, .quiet { color: #52616d; font-size: 13px }
pre { overflow-x: auto }
"""


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str
    section: str = "Plots"


def publish(
    title: str,
    report: Report,
    tables: Sequence[Table],
    as_json: bool,
    page: Path | None,
    pictures: Callable[[], Iterable[Picture]] = tuple,
) -> None:
    if as_json:
        show_json(report, indent=2)
    else:
        show(title, *tables, _setting(report))
    if page:
        write_atomically(page, _page(title, report, tables, pictures()).encode(errors="replace"))


def _setting(report: Report) -> str:
    versions = [f"{name} {number}" for name, number in report.get("versions", {}).items() if number]
    bundle = [f"bundle {report['bundle']['name']}"] if "bundle" in report else []
    return ", ".join([*report.get("machine", {}).values(), *bundle, *versions])


def _page(title: str, report: Report, tables: Sequence[Table], pictures: Iterable[Picture]) -> str:
    parts = [_tag("h1", title), f'<p class="quiet">{html.escape(_setting(report))}</p>']
    for table in tables:
        head = "".join(_tag("th", column.header) for column in table.columns)
        rows = zip(*(column.cells for column in table.columns), strict=True)
        body = "".join(f"<tr>{''.join(_tag('td', cell) for cell in row)}</tr>" for row in rows)
        parts.append(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>")
    section = None
    for picture in pictures:
        if section != (section := picture.section):
            parts.append(_tag("h2", section))
        source = f"data:image/png;base64,{base64.b64encode(picture.png).decode()}"
        image = f'<img src="{source}" alt="{html.escape(picture.caption)}">'
        parts.append(f"<figure>{image}{_tag('figcaption', picture.caption)}</figure>")
    parts.append(
        f"<details><summary>JSON</summary>{_tag('pre', json.dumps(report, indent=2))}</details>"
    )
    head = f'<meta charset="utf-8">{_tag("title", title)}<style>{_STYLE}</style>'
    return f'<!doctype html><html lang="en"><head>{head}</head><body>{"".join(parts)}</body></html>'


def _tag(name: str, text: object) -> str:
    return f"<{name}>{html.escape(str(text))}</{name}>"
