"""FHIR in files: NDJSON from a bulk export, or Bundles, which may be the pages of a search."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl

from forewarn.base.progress import advance, log
from forewarn.events.formats.files import JSON, stem_and_suffix
from forewarn.events.formats.records import read_records
from forewarn.events.options import ReadOptions
from forewarn.events.raw import data_error
from forewarn.events.standards.fhir.export import Export
from forewarn.events.standards.fhir.references import Resource


class _Page(NamedTuple):
    path: Path
    links: dict[str, object]  # by relation
    total: str  # the matches on all of its search's pages, if it says
    matches: int


def is_fhir(paths: Sequence[Path], options: ReadOptions) -> bool:
    # A bulk export may also hold a log, so one file is not enough to go by.
    for path in [path for path in paths if stem_and_suffix(path)[1] in JSON][:3]:
        if "resourceType" in next(read_records(path, options), (0, {}))[1]:
            return True
    return False


def read_export(paths: Sequence[Path], name: str, options: ReadOptions) -> Export:
    export, pages = Export(name), []
    for done, path in enumerate(paths):
        if stem_and_suffix(path)[1] not in JSON:
            raise data_error(path, "lies among FHIR files but is not JSON. Move it elsewhere.")
        advance("Reading FHIR", done, len(paths))
        for number, record in read_records(path, options):
            export.add(record, str(path), number)
            if record.get("resourceType") == "Bundle":
                with export.blaming():
                    pages += _pages(record, path)
    advance("Reading FHIR", len(paths), len(paths))
    _refuse_missing_pages(pages)
    log.info(f"{name} is read as FHIR R4.")
    return export


def _pages(bundle: Resource, path: Path) -> list[_Page]:
    """A batch's response may hold the Bundles of several searches."""
    links = {link["relation"].strip(): _query(link["url"]) for link in bundle.get("link", [])}
    entries = bundle.get("entry", [])
    matches = sum(entry.get("search", {}).get("mode", "match") == "match" for entry in entries)
    resources = (entry.get("resource", {}) for entry in entries)
    inner = [each for each in resources if each.get("resourceType") == "Bundle"]
    is_page = links or bundle.get("type") in ("searchset", "history")
    pages = [_Page(path, links, str(bundle.get("total", "")), matches)] if is_page else []
    return pages + [page for each in inner for page in _pages(each, path)]


def _query(url: str) -> object:
    """A server may spell one page's URL in two ways."""
    path, _, query = url.partition("?")
    return path.rstrip("/").rpartition("/")[2], tuple(sorted(parse_qsl(query)))


def _refuse_missing_pages(pages: list[_Page]) -> None:
    present = {page.links.get("self") for page in pages}
    followed = {page.links.get("next") for page in pages}
    for page in pages:
        if "next" not in page.links or page.links["next"] in present:
            continue
        # Not every server gives a page the URL that led to it, and then counts must do.
        search = [each for each in pages if each.total == page.total]
        if page.total.isdecimal():
            whole = sum(each.matches for each in search) >= int(page.total)
            whole &= any("next" not in each.links for each in search)
        else:
            unnamed = sum("self" not in each.links for each in search)
            firsts = any("self" not in each.links and "next" in each.links for each in search)
            whole = unnamed - firsts >= len(followed - present - {None})
        if not whole:
            raise data_error(
                page.path,
                "is a page of a search, and the next page is not among the files. "
                "Fetch its `next` link, and so on until a page has none.",
            )
