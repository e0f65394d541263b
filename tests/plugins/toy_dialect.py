"""A whole dialect in one file. Its wire is made up: lines of text go in, and words come out."""

from groupchat import ModelReply, TokenUse, ToolCall, register_provider
from groupchat.messages.message import to_json
from groupchat.providers.dialects.base import Dialect, StreamReader, open_object
from groupchat.providers.dialects.failures import cut_short


class Toy(Dialect):
    name = "toy"
    path = "/say"

    def encode(self, request):
        prompt = request.prompt
        head = {"model": self.endpoint.model, "stream": request.options.stream, "rules": prompt.instructions}
        head["may_do"] = [tool.name for tool in prompt.tools]
        lines = b",".join(entry.memoized(_line) for entry in prompt.entries)
        return b'%b,"lines":[%b]}' % (open_object(head), lines)

    def read(self, body, request):
        calls = [ToolCall("", name) for name in body.get("do", ())]
        use = TokenUse(self.endpoint.label, completion_tokens=len(body["words"]))
        return ModelReply("".join(body["words"]), calls, use, "tool_calls" if calls else "stop")

    def stream_reader(self, request):
        return _Words(lambda body: self.read(body, request))


class _Words(StreamReader):
    def __init__(self, read_whole):
        super().__init__()
        self._read_whole = read_whole
        self._body = {"words": []}

    def add(self, event):
        if "word" in event:
            self._body["words"].append(event["word"])
            return event["word"]
        self._body["do"] = event["do"]
        self.is_over = True
        return ""

    def finish(self):
        if not self.is_over:
            raise cut_short()
        return self._read_whole(self._body)


def _line(entry):
    return to_json(f"{entry.role}> {entry.text}")


register_provider("toy", dialect=Toy, key_header="Toy-Key")
