"""HTML in which text can only ever be text."""

from html import escape

from codedag_lint.reporting.terminal import printable


class Markup(str):
    """HTML that `tag` has made. Any other string is escaped where it is used."""


def _escaped(part: object) -> str:
    if isinstance(part, Markup):
        return part
    lines = str(part).replace("\r\n", "\n").expandtabs(4).split("\n")
    return escape("\n".join(map(printable, lines)))


def tag(element: str, *children: object, **attributes: object) -> Markup:
    """An attribute is named as in `class_` and `aria_label`, and is left out if it is None."""
    spelled = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_escaped(str(value))}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{element}{spelled}>{''.join(map(_escaped, children))}</{element}>")
