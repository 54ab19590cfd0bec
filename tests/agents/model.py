"""A scripted language model on loopback, which speaks the four APIs that the agents use.

It keeps no state. It finds the last user message that holds a script's key, counts its own turns since then,
and plays the next one. That is why resuming, forking and subagents need nothing more.
"""

import json
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby

CACHED, OUTPUT = 1000, 20  # the tokens of every reply


@dataclass
class Turn:
    """What the model says, and the tool that it calls, if any."""

    text: str = ""
    tool: str | None = None
    arguments: dict | str | None = None
    namespace: str | None = None
    fresh: int = 100  # input tokens that were not cached

    @property
    def tokens(self):
        return self.fresh + CACHED + OUTPUT


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _text_in(content):
    """Tools' results are left out, because they may quote a prompt."""
    if not isinstance(content, list):
        return content or ""
    return "\n".join(part.get("text") or part.get("encrypted_content") or "" for part in content)


class Anthropic:
    @staticmethod
    def messages(request):
        return [(each["role"] == "assistant", _text_in(each["content"])) for each in request["messages"]]

    @staticmethod
    def events(request, turn):
        usage = {"input_tokens": turn.fresh, "cache_read_input_tokens": CACHED, "output_tokens": OUTPUT}
        message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": request["model"]}
        yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": turn.text})] * bool(turn.text)
        if turn.tool:
            call = {"type": "tool_use", "id": _new_id("toolu"), "name": turn.tool, "input": {}}
            blocks.append((call, {"type": "input_json_delta", "partial_json": json.dumps(turn.arguments)}))
        for index, (block, delta) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        reason = "tool_use" if turn.tool else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class Responses:
    @staticmethod
    def messages(request):
        items = [item for item in request["input"] if item.get("type") != "additional_tools"]
        return [
            (item.get("role") == "assistant" or item["type"].endswith("_call"), _text_in(item.get("content")))
            for item in items
        ]

    @staticmethod
    def events(request, turn):
        response = {"id": _new_id("resp")}
        yield {"type": "response.created", "response": response}
        said = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": turn.text}],
        }
        items = [{**said, "id": _new_id("msg")}] * bool(turn.text)
        call = {"call_id": _new_id("call"), "name": turn.tool, "namespace": turn.namespace}
        if isinstance(turn.arguments, str):
            items.append({"type": "custom_tool_call", **call, "input": turn.arguments})
        elif turn.tool:
            items.append({"type": "function_call", **call, "arguments": json.dumps(turn.arguments)})
        for item in items:
            yield {"type": "response.output_item.done", "item": item}
        usage = {"input_tokens": turn.fresh + CACHED, "output_tokens": OUTPUT, "total_tokens": turn.tokens}
        usage["input_tokens_details"] = {"cached_tokens": CACHED}
        yield {"type": "response.completed", "response": {**response, "usage": usage}}


class Gemini:
    @staticmethod
    def messages(request):
        return [(each["role"] == "model", _text_in(each["parts"])) for each in request["contents"]]

    @staticmethod
    def events(request, turn):
        parts = [{"text": turn.text}] * bool(turn.text)
        parts += [{"functionCall": {"name": turn.tool, "args": turn.arguments}}] * bool(turn.tool)
        usage = {"promptTokenCount": turn.fresh + CACHED, "cachedContentTokenCount": CACHED}
        usage |= {"candidatesTokenCount": OUTPUT - 5, "thoughtsTokenCount": 5, "totalTokenCount": turn.tokens}
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        yield {"candidates": [candidate], "usageMetadata": usage}


class ChatCompletions:
    @staticmethod
    def messages(request):
        return [
            (each["role"] == "assistant", _text_in(each.get("content")) if each["role"] == "user" else "")
            for each in request["messages"]
        ]

    @staticmethod
    def events(request, turn):
        chunk = {"id": _new_id("chat"), "object": "chat.completion.chunk", "model": request["model"]}
        delta = {"role": "assistant", "content": turn.text}
        if turn.tool:
            function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
            delta["tool_calls"] = [
                {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
            ]
        yield {**chunk, "choices": [{"index": 0, "delta": delta}]}
        usage = {
            "prompt_tokens": turn.fresh + CACHED,
            "completion_tokens": OUTPUT,
            "total_tokens": turn.tokens,
        }
        usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
        end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if turn.tool else "stop"}
        yield {**chunk, "choices": [end], "usage": usage}
        yield "[DONE]"


_APIS = {
    "/v1/messages": Anthropic,
    "/v1/responses": Responses,
    ":streamGenerateContent": Gemini,
    ":generateContent": Gemini,
    "/v1/chat/completions": ChatCompletions,
}


class Model(ThreadingHTTPServer):
    """`scripts` maps a key to its turns. Of two keys in one message, the earlier in `scripts` wins."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts = {}
        self.played = []  # each turn so far, after its key; a side call, such as for a title, has None
        self.requests = []
        self.names = {}  # by key, the model that was first asked for
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_turn(self, api, request):
        self.requests.append(request)
        messages = api.messages(request)
        has_tools = request.get("tools") or "additional_tools" in json.dumps(request.get("input", [])[:1])
        key, turn = None, Turn("Shop work")
        for index in reversed(range(len(messages)) if has_tools else []):
            is_own, text = messages[index]
            if not is_own and (key := next((key for key in self.scripts if key in text), None)):
                taken = sum(is_own for is_own, _ in groupby(is_own for is_own, _ in messages[index:]))
                turn = self.scripts[key][min(taken, len(self.scripts[key]) - 1)]
                break
        self.played.append((key, turn))
        self.names.setdefault(key, request.get("model"))
        return turn


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        api = next((api for ending, api in _APIS.items() if path.endswith(ending)), None)
        if api is None:
            return self.send_error(404)
        request = json.loads(body)
        events = list(api.events(request, self.server.next_turn(api, request)))
        if path.endswith(":generateContent"):
            return self._answer("application/json", json.dumps(events[0]))
        return self._answer("text/event-stream", "".join(map(_server_sent, events)))

    def _answer(self, content_type, text):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        """Requests are not logged."""


def _server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
