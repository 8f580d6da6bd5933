"""Ordinary prose and code are delivered as they stand."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from tests.toolcalls import invariants
from tests.toolcalls.helpers import chunks, examples, stream, verdict_of

ROOT = Path(__file__).parents[2]
DECODER = ROOT / "src/onceway/_toolcalls"
SUFFIXES = (".py", ".md", ".js", ".html", ".css", ".sql", ".toml")
FILES = [
    path
    for path in [*ROOT.glob("*.md"), *(ROOT / "docs").iterdir(), *(ROOT / "src").rglob("*")]
    if path.suffix in SUFFIXES and "node_modules" not in path.parts
]


def test_this_projects_source_and_docs_are_text():
    assert len(FILES) > 200
    for path in FILES:
        text = path.read_text(encoding="utf-8")
        # The decoder's own source spells calls out, and a model would give any source in a fence.
        replies = [f"Here it is:\n\n``````\n{text}\n``````\n"]
        replies += [text] if text.strip() and DECODER not in path.parents else []
        for reply in replies:
            assert verdict_of(reply) == "text", path
        assert len(replies[-1]) - len(stream(chunks(replies[-1], 500))) < 80, path


WORDS = [
    *["the", "tool", "call", "tool_call", "tool_calls", "function", "think", "name", "parameters", "to="],
    *[
        "read",
        "bash",
        "read(path)",
        "f(a=1)",
        "x[0]",
        "[1, 2]",
        "[a](b)",
        "{}",
        '{"name": "a"}',
        "it's",
        '"so"',
    ],
    *[
        "<",
        ">",
        "a<b",
        "<div>",
        "</div>",
        "<T>",
        "<br/>",
        "Vec<tool_call>.",
        "set<tool_call_t>",
        "|>",
        "<|",
        "||",
    ],
    *[
        "`a`",
        "`<tool_call>{}`",
        "\n```\n<tool_call>{\n```\n",
        "\n\n",
        "\n",
        "\n- ",
        "\n# ",
        "工具",
        "\\",
        "$1",
    ],
]
words = st.sampled_from(WORDS) | st.text(st.characters(exclude_characters="<[`~"), max_size=8)


@examples(300)
@given(st.lists(words, max_size=25), st.integers(1, 9))
def test_any_mix_of_prose_and_code_is_text(parts, size):
    text = " ".join([*parts, "."])
    assert verdict_of(text) == "text"
    invariants.check(text, size)
