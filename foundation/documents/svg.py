"""A browser draws an SVG file only if it is well-formed XML in SVG's namespace."""

from xml.parsers import expat

NAMESPACE = "http://www.w3.org/2000/svg"


def svg_fault(data: bytes, *, is_whole: bool = True) -> str:
    """Why it would show as a broken picture. Empty if it would not."""
    roots: list[str] = []
    parser = expat.ParserCreate(namespace_separator=" ")

    def note_root(name: str, attributes: dict[str, str]) -> None:
        roots.append(name)
        parser.StartElementHandler = None

    parser.StartElementHandler = note_root
    # With this set, entities in the text are not expanded.
    parser.DefaultHandler = lambda text: None
    try:
        parser.Parse(data, is_whole)
    except (expat.ExpatError, ValueError, LookupError) as error:
        return f"It is not valid XML ({error}). In text, write & as &amp; and < as &lt;."
    return "" if roots == [f"{NAMESPACE} svg"] else f'It must begin with <svg xmlns="{NAMESPACE}" …>.'
