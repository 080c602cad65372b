"""The site that `make book` built, and the files that it may be built from."""

import runpy
import shutil
import zipfile
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import nbformat
import pytest

from dfe_lib import __version__
from dfe_lib.data.shipped import NOTEBOOK_PATHS, SHIPPED
from dfe_lib.display import Table

pytestmark = pytest.mark.book
BOOK = SHIPPED / "build" / "book"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.feed(path.read_text("utf-8"))
        self.ids = {"", *self.get_attribute_values("id")}

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def get_attribute_values(self, *names):
        return [
            attributes[name] for _, attributes in self.tags for name in names if name in attributes
        ]


def read_pages(site):
    return {path: Page(path) for path in site.rglob("*.html")}


def find_broken_links(site):
    """Yield the relative links, anchors, images and scripts without a target inside `site`."""
    pages = read_pages(site)
    for path, page in pages.items():
        for link in page.get_attribute_values("href", "src"):
            url = urlsplit(link)
            if url.scheme:
                continue
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            target_ids = pages[target].ids if target in pages else {""}
            is_in_site = target.is_file() and site in target.parents
            if not is_in_site or unquote(url.fragment) not in target_ids:
                yield f"{path.name}: {link}"


def test_book_has_no_broken_links():
    assert (BOOK / "index.html").exists()
    assert list(find_broken_links(BOOK)) == []


def test_find_broken_links_detects_missing_page_anchor_and_image(tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    (tmp_path / "outside.csv").touch()
    broken_links = ["b.html", "a.html#y", "#y", "../outside.csv"]
    links = "".join(f'<a href="{link}">' for link in ["a.html#x", "#x", *broken_links])
    (site / "a.html").write_text(f'<p id="x">{links}<img src="a.png">')
    assert list(find_broken_links(site)) == [f"a.html: {link}" for link in [*broken_links, "a.png"]]


def test_book_loads_no_remote_resources():
    sources = [
        source for page in read_pages(BOOK).values() for source in page.get_attribute_values("src")
    ]
    assert any("mathjax" in source for source in sources)
    assert [source for source in sources if urlsplit(source).netloc] == []


@pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)
def test_book_has_alt_text_and_collapsed_solutions(path):
    cells = nbformat.read(path, 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    tags = Page(BOOK / "notebooks" / f"{path.stem}.html").tags
    images = [attributes for tag, attributes in tags if tag == "img"]
    # The default alternative text is the file name.
    described_images = [image for image in images if image["alt"] != image["src"]]
    figure_count = sum("image/png" in output.get("data", {}) for output in outputs)
    markdown_cells = [cell for cell in cells if cell.cell_type == "markdown"]
    markdown_image_count = sum(cell.source.count("![") for cell in markdown_cells)
    assert len(described_images) == figure_count + markdown_image_count
    details = [attributes for tag, attributes in tags if tag == "details"]
    collapsed_details = [attributes for attributes in details if "open" not in attributes]
    assert len(collapsed_details) >= sum(cell.source.count("<summary>Solution") for cell in cells)


def parse_page(name):
    from bs4 import BeautifulSoup

    return BeautifulSoup((BOOK / f"{name}.html").read_text("utf-8"), "html.parser").article


def get_download_path(link):
    return BOOK / unquote(link["href"]).lstrip("./")


@pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)
def test_lesson_has_download_folded_imports_and_no_exercise_status(path):
    article = parse_page(f"notebooks/{path.stem}")
    link = article.select_one('a.download[href$=".ipynb"]')
    assert link.text == "Download this notebook"
    assert get_download_path(link).read_bytes() == path.read_bytes()
    assert any("from dfe_lib" in cell.text for cell in article.select("details.hide"))
    assert "Not solved yet" not in article.text


def test_lesson_table_links_its_csv_and_latex():
    links = parse_page("notebooks/05_table2").select(".cell_output a.download")
    paths = {get_download_path(link).name: get_download_path(link) for link in links}
    for name in ["table2.csv", "table2.tex", "headline.csv"]:
        expected_path = SHIPPED / "figures" / "decomposed_eigenface" / name
        assert paths[name].read_bytes() == expected_path.read_bytes()
    assert r"\begin{tabular}" in paths["headline.tex"].read_text("utf-8")  # none is committed


@pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)
def test_lesson_opens_with_picture_and_links_every_table(path):
    article = parse_page(f"notebooks/{path.stem}")
    assert article.select_one("img, h2, .cell").name == "img"
    table_count = len(article.select(".text_html table"))
    for suffix in ("csv", "tex"):
        assert len(article.select(f'.cell_output a.download[href$=".{suffix}"]')) >= table_count


def test_unsaved_table_csv_has_the_displayed_values():
    tables = parse_page("notebooks/10_claims").select(".text_html table")
    (table,) = [table for table in tables if "nearest neighbour on pixels" in table.text]
    actual = Table.read_csv(get_download_path(table.find_next("a", class_="download"))).frame
    saved = Table.read_csv(SHIPPED / "figures" / "ours" / "measurements_ar.csv").frame
    expected = saved[saved.setting == "20 eigenvectors"].set_index("case").measured
    assert str(actual.loc["20 eigenvectors", "scream"]) == str(expected["scream"])


def test_claims_page_links_claims_and_published_rates_as_numbers():
    article = parse_page("notebooks/10_claims")
    paths = [get_download_path(link) for link in article.select(".cell_output a.download")]
    assert {"claims.csv", "claims.tex"} <= {path.name for path in paths}
    expected_path = SHIPPED / "figures" / "decomposed_eigenface" / "table2_pie.csv"
    assert expected_path.read_bytes() in [path.read_bytes() for path in paths]


def test_home_page_serves_the_wheel_that_its_command_installs():
    article = parse_page("docs/book/index")
    wheel_path = get_download_path(article.select_one('a[href$=".whl"]'))
    assert f'pip install "./{wheel_path.name}[lab]"' in article.text
    with zipfile.ZipFile(wheel_path) as wheel:
        assert f"dfe_lib-{__version__}.dist-info/METADATA" in wheel.namelist()


def test_lesson_code_links_to_the_reference():
    links = parse_page("notebooks/01_NIS_and_CS").select(".cell_input a")
    anchors = {urlsplit(link["href"]).fragment for link in links}
    assert {"dfe_lib.load", "dfe_lib.methods.equations.eigenspace"} <= anchors


def test_reference_has_types_and_source_links_for_inherited_methods():
    article = parse_page("docs/book/reference")
    for name in ["DecomposedEigenface.fit", "Eigenhill.predict", "load"]:
        signature = article.find(id=f"dfe_lib.{name}")
        assert "→" in signature.text
        url = urlsplit(signature.select_one('a[href*="_modules"]')["href"])
        source_page = parse_page(url.path.lstrip("./").removesuffix(".html"))
        assert f"def {name.rpartition('.')[2]}(" in source_page.find(id=url.fragment).text


def test_select_required_sources_follows_global_names():
    module = runpy.run_path(SHIPPED / "docs" / "book" / "slider_cells.py")
    required_sources = ["a = 1", "a = a + 1", "def f(unused): return a", "f([b for b in ()])"]
    sources = ["a = 0", *required_sources[:3], "unused = [a for a in ()]", required_sources[3]]
    assert module["select_required_sources"](sources) == required_sources


def test_book_sources_exclude_user_files(tmp_path):
    from sphinx.util.matching import get_matching_files

    project_files = ["README.md", "CHANGELOG.md", "figures/README.md"]
    project_files += [f"notebooks/{path.name}" for path in NOTEBOOK_PATHS]
    user_files = [
        "notes.md",
        "docs/mine.md",
        "notebooks/01_mine.ipynb",
        "notebooks/results/README.md",
    ]
    user_files += [
        f"{directory}/README.md" for directory in ("known", "my_notebooks", "build/yale-b")
    ]
    user_files += ["my_notebooks/05_table2.ipynb", "my_notebooks/notebooks/05_table2.ipynb"]
    shutil.copytree(SHIPPED / "docs", tmp_path / "docs")
    manual_files = [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.md")]
    for name in project_files + user_files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    settings = runpy.run_path(tmp_path / "docs" / "book" / "conf.py")
    source_files = get_matching_files(
        tmp_path, settings["include_patterns"], settings["exclude_patterns"]
    )
    assert set(source_files) == {*project_files, *manual_files}
