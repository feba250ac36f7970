"""A model that answers at once, with the replies that were recorded for a case."""

from pathlib import Path

from benchmarks.model_relay import Json, as_prompt, read_reply
from tests.fakes.model import FakeModel, Step

# Requests of one kind begin alike.
_KIND = slice(300)


class RecordedModel(FakeModel):
    """A prompt that has changed since gets the next unused reply of its kind, or an empty one."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        files = sorted(folder.glob("*.reply.*"), key=lambda path: path.stat().st_mtime)
        stems = [folder / path.name.partition(".")[0] for path in files]
        self.unused = {stem.with_suffix(".prompt.md").read_text(): stem for stem in stems}

    def next_step(self, request: Json) -> Step:
        nothing, prompt = super().next_step(request), as_prompt(request)
        alike = [each for each in self.unused if each[_KIND] == prompt[_KIND]]
        if not alike:
            return nothing
        reply = read_reply(self.unused.pop(prompt if prompt in alike else alike[0]))
        blocks = reply["content"]
        calls_tool = any(block["type"] == "tool_use" for block in blocks)
        return Step(blocks=blocks, stop_reason="tool_use" if calls_tool else "end_turn")
