"""The Markdown pages of the repository, read as a renderer reads them."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from tools.reference.markdown import anchor

ROOT = Path(__file__).parents[3]


@dataclass(frozen=True)
class Block:
    page: "Page"
    line: int
    heading: str
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file_name(self):
        """A block that opens with a comment such as `# jobs.py` is a file that the reader saves."""
        found = re.match(r"# ([\w/-]+\.(?:py|sh|yaml|toml))\n", self.text)
        return found and found[1]


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return str(self.path.relative_to(ROOT) if self.path.is_relative_to(ROOT) else self.path)

    @cached_property
    def _tokens(self):
        return MarkdownIt().enable("table").parse(self.path.read_text(encoding="utf-8"))

    def _inline(self, *kinds):
        return [child for token in self._tokens for child in token.children or () if child.type in kinds]

    def blocks(self, *languages):
        heading, blocks = "", []
        for before, token in pairwise([None, *self._tokens]):
            if token.type == "heading_close":
                heading = before.content
            elif token.type == "fence" and (not languages or token.info in languages):
                blocks.append(Block(self, token.map[0] + 1, heading, token.info, token.content))
        return blocks

    def commands(self, heading=None):
        """The lines that the reader types, in the whole page or under one heading."""
        typed = [block for block in self.blocks("sh") if not block.file_name and heading in (None, block.heading)]
        return [line for block in typed for line in block.text.replace("\\\n", " ").splitlines() if line]

    def code_spans(self):
        return [token.content for token in self._inline("code_inline")]

    def links(self):
        return [token.attrs.get("href") or token.attrs["src"] for token in self._inline("link_open", "image")]

    def anchors(self):
        titles = [self._tokens[at + 1] for at, token in enumerate(self._tokens) if token.type == "heading_open"]
        counts = Counter(anchor("".join(part.content for part in title.children)) for title in titles)
        return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}

    def save_files(self, folder, edit=str):
        for block in self.blocks():
            if block.file_name:
                (folder / block.file_name).parent.mkdir(parents=True, exist_ok=True)
                (folder / block.file_name).write_text(edit(block.text))


def _pages(*patterns):
    return [Page(path) for pattern in patterns for path in sorted(ROOT.glob(pattern))]


MANUAL = _pages("README.md", "docs/**/*.md")
ALL_PAGES = [*MANUAL, *_pages("CONTRIBUTING.md", "[!.]*/README.md", "examples/*/README.md")]
RECIPES = _pages("docs/recipes/*.md")


def blocks(*languages):
    """The blocks that must work alone. A recipe's files work together, and have a test of their own."""
    return [block for page in MANUAL if page not in RECIPES for block in page.blocks(*languages)]
