"""A table of results, displayed in a notebook or exported. User text is escaped in each format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from dfe_lib._validation import check_choice
from dfe_lib.display._cells import (
    FormattedCell,
    ValueWithReference,
    find_best_rows,
    format_cell,
    format_label,
)
from dfe_lib.display._csv import CSV_ENCODING, NUMBER_PATTERN, format_csv, read_csv
from dfe_lib.display._escape import escape_html, escape_markdown
from dfe_lib.display._latex import format_latex_table

PUBLISHED_NOTE = "Published values are in parentheses."

type Best = Literal["max", "min"]


@dataclass(eq=False)
class Table:
    """A table of results with confidence intervals, to display or to export.

    Parameters
    ----------
    frame : DataFrame
        The cells: text, numbers, `Estimate` or `Outcome` values. Any other input of
        `pandas.DataFrame` is converted.
    caption : str, default=""
        The text above the table.
    digits : int, default=1
        The number of decimals to which floats are rounded.

    Examples
    --------
    >>> from dfe_lib.display import Table
    >>> from dfe_lib.experiments.rates import Estimate
    >>> Table({"rate": {"C3": Estimate(93.04, 90.9, 94.8)}}, caption="On Yale B.")
    On Yale B.
                    rate
    C3 93.0 [90.9, 94.8]
    """

    frame: pd.DataFrame
    caption: str = ""
    digits: int = 1

    def __post_init__(self) -> None:
        self.frame = pd.DataFrame(self.frame)

    def rows(self) -> list[list[str]]:
        """Format the table as rows of text.

        Returns
        -------
        list of list of str
            The header and then the rows. Each row starts with its label.
        """
        return [
            [f"{cell.text} {cell.interval}".strip() for cell in row] for row in self._format_cells()
        ]

    def to_markdown(self) -> str:
        """Format the table as Markdown.

        Returns
        -------
        str
            The table, without its caption.
        """
        header, *body = [f"| {' | '.join(map(escape_markdown, row))} |" for row in self.rows()]
        column_count = 1 + len(self.frame.columns)
        separator = "|---" * column_count + "|"
        return "\n".join([header, separator, *body])

    def to_latex(
        self,
        path: str | Path | None = None,
        label: str | None = None,
        *,
        bold: Best | Mapping[Any, Best] | None = None,
    ) -> str | None:
        """Export the table as a LaTeX `table`, which needs the packages booktabs and graphicx.

        Columns with a `MultiIndex` get one header row for each level.

        Parameters
        ----------
        path : str or Path, optional
            The file to write.
        label : str, optional
            The LaTeX label. The default is "tab:" and the stem of `path`, or none without a path.
        bold : {"max", "min"} or mapping, optional
            Set the highest or the lowest number of each column in bold, and any that print the
            same. A mapping, such as `{"rank 1": "max", "EER": "min"}`, selects columns by label.

        Returns
        -------
        str or None
            The text if `path` is None.

        Raises
        ------
        ValueError
            If `bold` contains an unknown column, or a value other than "max" and "min".
        """
        if path and not label:
            label = f"tab:{Path(path).stem}"
        _, *body = self._format_cells()
        for column_index, best in self._resolve_bold(bold).items():
            for row_index in find_best_rows(self.frame.iloc[:, column_index], best, self.digits):
                row = body[row_index]  # starts with its label
                row[1 + column_index] = row[1 + column_index]._replace(is_bold=True)
        text = format_latex_table(self._format_header_levels(), body, self._format_caption(), label)
        return _write_or_return_text(text, path, encoding="utf-8")

    def to_csv(self, path: str | Path | None = None) -> str | None:
        """Export the table as CSV that Excel can open.

        Intervals get `low` and `high` columns. Text that a spreadsheet would run as a formula is
        prefixed with an apostrophe.

        Parameters
        ----------
        path : str or Path, optional
            The file to write.

        Returns
        -------
        str or None
            The text if `path` is None.
        """
        text = format_csv(self.frame, self._format_header(), self.digits)
        return _write_or_return_text(text, path, encoding=CSV_ENCODING)

    @classmethod
    def read_csv(cls, path: str | Path) -> Table:
        """Read a table that `to_csv` wrote.

        Parameters
        ----------
        path : str or Path
            The CSV file.

        Returns
        -------
        Table
            The table with its intervals and its number of decimals, and without a caption.
        """
        frame, digits = read_csv(path)
        return cls(frame, digits=digits)

    def __repr__(self) -> str:
        header, *body = self.rows()
        text = pd.DataFrame(body, columns=header).to_string(index=False)
        return f"{self._format_caption()}\n{text}".strip("\n")

    def _repr_html_(self) -> str:
        header, *body = self._format_cells()
        rows = [_format_html_row(header, tag="th")]
        rows += [_format_html_row(row, tag="td") for row in body]
        caption = escape_html(self._format_caption())
        return f"<p>{caption}</p><table>{'\n'.join(rows)}</table>"

    def _format_caption(self) -> str:
        """Return the caption, with a note on the published values if there are any."""
        cells = self.frame.to_numpy().flat
        has_published_values = any(isinstance(cell, ValueWithReference) for cell in cells)
        note = PUBLISHED_NOTE if has_published_values else ""
        return f"{self.caption} {note}".strip()

    def _format_header(self) -> list[str]:
        """Return the names of the index and the columns. A parameter's value reads "K = 1"."""
        index_name = ", ".join(str(name) for name in self.frame.index.names if name)
        return [index_name, *_format_column_names(self.frame.columns)]

    def _format_header_levels(self) -> list[list[str]]:
        """Return a header row for each level of the columns. The last has the index's name."""
        columns = self.frame.columns
        header_rows = [
            ["", *_format_column_names(columns.get_level_values(level))]
            for level in range(columns.nlevels)
        ]
        header_rows[-1][0] = self._format_header()[0]
        return header_rows

    def _resolve_bold(self, bold: Best | Mapping[Any, Best] | None) -> dict[int, Best]:
        """Validate the parameter `bold` of `to_latex`, and key its values by column index."""
        if bold is None:
            return {}
        labels = list(self.frame.columns)
        best_by_label = bold if isinstance(bold, Mapping) else dict.fromkeys(labels, bold)
        for label, best in best_by_label.items():
            if label not in labels:
                raise ValueError(f"bold's keys must be among the columns {labels}, got {label!r}")
            check_choice(best, "bold", ["max", "min"])
        return {
            index: best_by_label[label]
            for index, label in enumerate(labels)
            if label in best_by_label
        }

    def _format_cells(self) -> list[list[FormattedCell]]:
        """Return the header and then the rows. Each row starts with its label."""
        rows = [[FormattedCell(name) for name in self._format_header()]]
        for label, *cells in self.frame.astype(object).itertuples(name=None):
            formatted_cells = [format_cell(cell, self.digits) for cell in cells]
            rows.append([FormattedCell(format_label(label)), *formatted_cells])
        return rows


def _format_column_names(columns: pd.Index) -> list[str]:
    """Format column labels. If they are numbers and have a name, each reads like "K = 1"."""
    column_names = [format_label(label) for label in columns]
    if columns.name and all(re.fullmatch(NUMBER_PATTERN, name) for name in column_names):
        return [f"{columns.name} = {name}" for name in column_names]
    return column_names


def _format_html_row(cells: list[FormattedCell], tag: str) -> str:
    """Format a row of `tag` elements, with no line break inside an interval."""
    html = "<tr>"
    for cell in cells:
        interval = cell.interval.replace(" ", "&nbsp;")
        content = f"{escape_html(cell.text)} <small>{interval}</small>"
        html += f'<{tag} style="text-align:left">{content}</{tag}>'
    return html


def _write_or_return_text(text: str, path: str | Path | None, encoding: str) -> str | None:
    """Write `text` to `path` with its line endings unchanged, or return it if `path` is None."""
    if path is None:
        return text
    Path(path).write_bytes(text.encode(encoding))
    return None
