from django.urls import URLResolver, get_resolver


def every_route(patterns=None):
    """The site's URL patterns as one list. No include has a prefix, so each pattern is a whole address."""
    for each in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(each, URLResolver):
            assert not str(each.pattern)
            yield from every_route(each.url_patterns)
        else:
            yield each
