"""What a forge would act on in a comment."""

import re

from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("commonmark").enable("table")
_QUICK_ACTION = re.compile(
    r"/(approve|assign|clone|close|draft|label|lock|merge|milestone|move|ready|rebase|reopen"
    r"|run_pipeline|target_branch|title|unapprove|unassign|unlabel)(\s|$)",
    re.IGNORECASE,
)


def quick_action_lines(body):
    """Numbers of the lines that GitLab runs: those of top-level paragraphs only."""
    lines = body.split("\n")
    blocks = [token for token in _MARKDOWN.parse(body) if token.level == 0]
    paragraphs = [range(*token.map) for token in blocks if token.type == "paragraph_open"]
    return [at for paragraph in paragraphs for at in paragraph if _QUICK_ACTION.match(lines[at])]


def mentions(body):
    """Everyone who is notified, which is anyone named outside code."""
    html = re.sub(r"<(code|pre)\b.*?</\1>|<!--.*?-->", " ", _MARKDOWN.render(body), flags=re.DOTALL)
    return re.findall(r"(?<![\w@/])@([A-Za-z0-9][\w-]*)", html)
