"""Task files that arrive as text. The web front uses these, since its callers must never name a file of ours."""

from collections import Counter

from duly.formats.task_files import Format, read_text
from duly.model.bundle import Bundle
from duly.service.applying import Applying, Validated
from duly.service.changes import Applied
from duly.service.review import Terms


def apply_text(
    service: Applying, text: str, format: Format, terms: Terms, *, dry_run: bool, reason: str | None
) -> Applied:
    if terms.prune:  # it reaches all that was ever saved through the web
        service.actor.require_all_projects()
    return service._apply_bundle(_read(service, text, format), terms, dry_run=dry_run, reason=reason)


def validate_text(service: Applying, text: str, format: Format) -> Validated:
    bundle = _read(service, text, format)
    review = service._review_against(service._store, bundle)
    counts = Counter(entry.kind for entry in bundle.entries)
    return Validated.of(definitions=counts, warnings=[str(warning) for warning in review.warnings])


def _read(service: Applying, text: str, format: Format) -> Bundle:
    service.actor.require("editor")
    return read_text(text, format=format, source_key="web")
