import re

import pytest

from leaderboard.render import manual

RESTARTS = (
    r"[^.:]</p>\s*<ol",  # A wrapped sentence whose next line begins with "1."
    r"</ol>\s*(?:<pre>(?:(?!</pre>).)*</pre>\s*)+<ol>",  # A block of code that is not indented under its item
)


@pytest.fixture
def render(tmp_path, monkeypatch):
    monkeypatch.setattr(manual, "shipped", lambda folder: tmp_path / folder)
    (tmp_path / "docs").mkdir()

    def of(readme, *names):
        (tmp_path / "README.md").write_text(readme)
        for name in names:
            (tmp_path / "docs" / name).write_text("# Title")
        return manual.pages.__wrapped__()

    return of


def restarts(pages):
    return [name for name, page in pages.items() if re.search("|".join(RESTARTS), page, re.DOTALL)]


def test_the_pages_are_in_the_order_of_the_readmes_table(render):
    readme = "[b](docs/b.md)\n\n## Manual\n\n| page |\n| --- |\n| [z](docs/z.md#top), [c](docs/c.md) |\n"
    pages = render(readme + "\n## Credit\n\n[b](docs/b.md)", "a.md", "b.md", "c.md", "z.md")
    assert list(pages) == ["readme", "z", "c", "a", "b"]


@pytest.mark.parametrize("text", ["It holds a single\n1. The rest.", "1. Run:\n\n```\nx\n```\n\n1. Look."])
def test_a_list_that_restarts_is_noticed(render, text):
    assert restarts(render(text)) == ["readme"]


def test_no_page_has_a_list_that_restarts():
    assert restarts(manual.pages()) == []
