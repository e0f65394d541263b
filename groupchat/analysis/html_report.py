"""The frame of an HTML report: a page of its own, or a part of a notebook."""

from __future__ import annotations

from html import escape

from groupchat._util.structs import Struct
from groupchat._util.text import printable

_STYLE = """
font: 15px/1.5 system-ui, sans-serif; color: #1f2937; background: #f6f7f9;
max-width: 72rem; margin: auto; padding: 1rem;
h1 { font-size: 1.3rem; margin-bottom: 0 } h2 { font-size: 1rem; margin: 0 } p { margin: .2rem 0; color: #4b5563 }
figure, section { background: #fff; border: 1px solid #e5e7eb; border-radius: 8px }
figure, section { margin: .8rem 0; padding: .7rem 1rem }
figure { text-align: center; overflow: auto } svg { max-width: 100%; height: auto }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class HtmlReport(Struct):
    title: str
    body: str
    style: str

    def page(self) -> str:
        return (
            f'<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><title>{safe(self.title)}</title>'
            f"<style>body {{{_STYLE}{self.style}}}</style><h1>{safe(self.title)}</h1>{self.body}</html>\n"
        )

    def fragment(self) -> str:
        """Return the report for a notebook. Its rules are nested in one class, so that they restyle nothing else."""
        style = f"<style>.groupchat-report {{{_STYLE}{self.style}}}</style>"
        return f'{style}<div class="groupchat-report"><h1>{safe(self.title)}</h1>{self.body}</div>'

    def for_shadow_root(self) -> dict[str, str]:
        """Return the report's style and HTML apart, for a page that allows no inline style."""
        html = self.body.replace(' style="', ' data-style="')  # text has no bare quote, so only attributes match
        return {"style": f".report {{{_STYLE}{self.style}}}", "html": f'<div class="report">{html}</div>'}


def safe(text: str) -> str:
    return escape(printable(text))
