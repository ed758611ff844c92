"""One FHIR search, followed page by page."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote, urlencode, urljoin

from fhirclient.server import FHIRServer

from fhir_mapping.elements import Json, objects
from fhir_mapping.outcomes import explanation, only_withholds
from fhir_mapping.session import EhrError, call, json_object

MAX_PAGES = 2_500
MAX_RESOURCES = 250_000

# Most servers cap `_count` in silence, but Oracle Health refuses it for some types. Each is tried
# in turn, starting from the one that the server last took for that type.
PAGE_SIZES = ("&_count=1000", "&_count=200", "")
_page_size_taken: dict[tuple[str, str], str] = {}

Parameters = Mapping[str, str | list[str]]


@dataclass(frozen=True)
class Page:
    resources: list[Json]
    next_url: str | None
    gap: str  # why the page lacks records that match, or ""
    withheld: bool  # the gap is the server's choice, and no fault


def query(resource_type: str, **parameters: str | list[str]) -> str:
    """A search's address, relative to the server's base."""
    return f"{resource_type}?{encoded(parameters)}"


def encoded(parameters: Parameters) -> str:
    return urlencode(parameters, doseq=True, safe=":/,", quote_via=quote)


def escaped(text: str) -> str:
    """Text as one search value, whatever FHIR's separators it holds."""
    return "".join(f"\\{letter}" if letter in "\\,|$" else letter for letter in text)


def first_page(server: FHIRServer, search: str) -> Page:
    """The first page, as large as the server allows."""
    key = (server.base_uri, search.partition("?")[0])
    sizes = list(PAGE_SIZES[PAGE_SIZES.index(_page_size_taken.get(key, PAGE_SIZES[0])) :])
    if key in _page_size_taken and "&code=" in search:
        del sizes[1:]  # what is refused is then the codes
    while True:
        size = sizes.pop(0)
        try:
            page = fetch_page(server, search + size)
        except EhrError as error:
            if error.status not in (400, 422) or not sizes:
                raise
        else:
            _page_size_taken[key] = size
            return page


def pages_after(server: FHIRServer, page: Page) -> Iterator[Page]:
    """The later pages. `total` is no guide: Epic's is the page's size, and HAPI may give none."""
    seen: set[str] = set()
    resources = len(page.resources)
    while page.next_url:
        if page.next_url in seen:
            raise EhrError("The server's pages run in a loop.")
        if len(seen) + 1 >= MAX_PAGES or resources >= MAX_RESOURCES:
            raise EhrError(f"The search is over {MAX_PAGES:,} pages or {MAX_RESOURCES:,} records.")
        seen.add(page.next_url)
        try:
            page = fetch_page(server, page.next_url)
        except EhrError as error:
            # With its status, a page that has expired would pass for an unsupported search.
            raise EhrError(str(error)) from error
        resources += len(page.resources)
        yield page


def search_all(server: FHIRServer, search: str) -> list[Json]:
    first = first_page(server, search)
    return [found for page in (first, *pages_after(server, first)) for found in page.resources]


def fetch_page(server: FHIRServer, address: str) -> Page:
    response = call(server, "GET", address)
    return parse_page(json_object(response), response.url)


def parse_page(bundle: Json, url: str) -> Page:
    if bundle.get("resourceType") != "Bundle" or not isinstance(bundle.get("entry", []), list):
        reason = explanation(bundle)
        raise EhrError(f"The server's answer is not a list of records{reason and ': '}{reason}.")
    resources, gap, withheld = [], "", False
    for entry in objects(bundle.get("entry")):
        if not isinstance(resource := entry.get("resource"), dict):
            continue
        if resource.get("resourceType") != "OperationOutcome":
            resources.append(resource)
        elif reason := explanation(resource):
            gap, withheld = f"The server left records out ({reason}).", only_withholds(resource)
    if (next_url := _next_url(bundle, url)) == "":
        gap, withheld = "The server's link to the next page is malformed.", False
    return Page(resources, next_url or None, gap, withheld)


def _next_url(bundle: Json, url: str) -> str | None:
    """A link that is there but unusable is given as "", so that it is not taken for the end."""
    for link in objects(bundle.get("link")):
        if link.get("relation") == "next":
            with suppress(KeyError, TypeError, ValueError):
                return urljoin(url, link["url"]) if link["url"] else ""
            return ""
    return None
