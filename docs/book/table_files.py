"""The CSV and LaTeX files of the book's tables. Those that are not committed are generated."""

import re
from functools import cache
from pathlib import Path

import pandas as pd
from bs4 import BeautifulSoup, Tag

from dfe_lib.data.shipped import SHIPPED
from dfe_lib.display import Table
from dfe_lib.display._cells import ValueWithReference
from dfe_lib.display._table import PUBLISHED_NOTE
from dfe_lib.experiments.rates import Estimate

FIGURES_DIRECTORY = SHIPPED / "figures"
BUILD_DIRECTORY = SHIPPED / "build" / "sphinx"  # the Makefile puts the wheel and the frames here
GENERATED_DIRECTORY = BUILD_DIRECTORY / "tables"

DECIMAL = r"(-?\d+\.\d+)"
# As in "92.0 (92.1) [88.4, 93.8]": the value, optionally the published one, and the interval.
ESTIMATE_PATTERN = re.compile(rf"{DECIMAL}(?: \({DECIMAL}\))? \[{DECIMAL}, {DECIMAL}\]")


@cache
def read_table_captions() -> dict[Path, str]:
    """Read the caption of each committed table that has one, by the path of its CSV file."""
    caption_paths = {path: path.with_suffix(".txt") for path in FIGURES_DIRECTORY.rglob("*.csv")}
    return {
        csv_path: caption_path.read_text("utf-8").strip()
        for csv_path, caption_path in caption_paths.items()
        if caption_path.exists()
    }


def export_csv(bundle: dict[str, str], default_stem: str) -> Path:
    """Return the committed CSV with the output's caption, or else write its CSV and LaTeX."""
    for csv_path, caption in read_table_captions().items():
        if bundle["text/plain"].startswith(caption):
            return csv_path
    GENERATED_DIRECTORY.mkdir(parents=True, exist_ok=True)
    csv_path = GENERATED_DIRECTORY / f"{default_stem}.csv"
    table = parse_html_table(bundle["text/html"])
    table.to_csv(csv_path)
    table.to_latex(csv_path.with_suffix(".tex"))
    return csv_path


def export_latex(csv_path: Path) -> Path:
    """Return the LaTeX file beside a CSV, or else write one."""
    latex_path = csv_path.with_suffix(".tex")
    if latex_path.exists():
        return latex_path
    latex_path = GENERATED_DIRECTORY / latex_path.relative_to(FIGURES_DIRECTORY)
    latex_path.parent.mkdir(parents=True, exist_ok=True)
    table = Table.read_csv(csv_path)
    table.caption = read_table_captions().get(csv_path, "")
    table.to_latex(latex_path)
    return latex_path


def parse_html_table(html: str) -> Table:
    """Parse the HTML of a `Table` or of a DataFrame. An interval becomes an `Estimate`."""
    document = BeautifulSoup(html, "html.parser")
    header_rows = [_parse_row(row) for row in document.select("tr:not(:has(> td))")]
    # pandas puts the name of the index in a second header row.
    index_name, *columns = ("".join(parts) for parts in zip(*header_rows, strict=True))
    rows = [_parse_row(row) for row in document.select("tr:has(> td)")]
    index = pd.Index([row[0] for row in rows], name=index_name)
    frame = pd.DataFrame([row[1:] for row in rows], index, columns).map(_parse_cell)
    caption = document.p.text if document.p else ""
    return Table(frame, caption.removesuffix(PUBLISHED_NOTE).strip())  # `Table` appends it again


def _parse_row(row: Tag) -> list[str]:
    """Get the text of each cell, with ordinary spaces."""
    return [" ".join(cell.text.split()) for cell in row.select(":scope > :is(th, td)")]


def _parse_cell(text: str) -> Estimate | ValueWithReference | str:
    match = ESTIMATE_PATTERN.fullmatch(text)
    if match is None:
        return text
    value, published, low, high = match.groups()
    estimate = Estimate(float(value), float(low), float(high))
    return ValueWithReference(estimate, float(published)) if published else estimate
