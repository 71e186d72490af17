"""Cuts a message to a service's size limit. Apprise knows the limits, but would cut off the end, where the link is."""

from bisect import bisect_left

from apprise import NotifyBase, NotifyFormat
from apprise.conversion import convert_between

from duly.channels.message import Message, shorten

# Both hand a message to a push service that takes 4 KB, with the text escaped as JSON.
_LOWER_LIMITS = {"NotifyNtfy": 2600, "NotifyBark": 2600}


def fit(message: Message, service: NotifyBase, most: int | None = None) -> tuple[str, str]:
    """Return the title and the longest body that the service takes, in at most `most` bytes.

    Sizes are in bytes of UTF-8 after escaping, which is never less than what a service counts.
    """
    limit = min(service.body_maxlen, _LOWER_LIMITS.get(type(service).__name__, service.body_maxlen))
    limit = min(limit - limit // 20, most or limit)  # space for what Apprise adds, such as mentions
    has_title = service.title_maxlen > 0
    shares_limit = not has_title or service.overflow_amalgamate_title
    title_limit = min(service.title_maxlen if has_title else limit, limit // 3 if shares_limit else limit)
    markup = service.resolve_format(NotifyFormat.TEXT)

    def size(text: str) -> int:
        converted = convert_between(NotifyFormat.TEXT, markup, text)  # type: ignore[no-untyped-call]
        return len(service.dialect_convert(converted, markup).encode(errors="replace"))

    titles = (shorten(message.subject, length) for length in range(min(len(message.subject), title_limit), -1, -1))
    title = next(each for each in titles if len(each.encode(errors="replace")) <= title_limit)

    def is_too_long(body: str) -> bool:
        lines = body.count("\n") + (1 if has_title else 2)
        return size(f"{title}\r\n{body}" if shares_limit else body) > limit or 0 < service.body_max_line_count < lines

    if not is_too_long(message.body):
        return title, message.body
    fitting = bisect_left(range(1, len(message.body)), True, key=lambda length: is_too_long(message.cut(length)))
    return title, message.cut(max(fitting, 1))
