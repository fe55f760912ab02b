"""A small coding agent that speaks ACP, and does what the stand-in model at $MODEL_URL says.

Its own tools are `bash(command, asks)`, `write(path, text, asks)`, `request(call)`, which only asks
for a permission, and `fault(how)`. Any other call goes to the client's MCP server. With $SESSIONS
it keeps its sessions in that folder, and can load them. With $COST it reports that for each prompt.
"""

import itertools
import json
import os
import queue
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from pathlib import Path

OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_once")
]
SESSIONS = os.environ.get("SESSIONS")


class Failure(Exception):
    pass


class Agent:
    def __init__(self):
        self.ids, self.replies, self.lock = itertools.count(1), {}, threading.Lock()
        self.cancelled = threading.Event()

    def send(self, **message):
        with self.lock:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def update(self, what, **fields):
        update = {"sessionUpdate": what, **fields}
        self.send(method="session/update", params={"sessionId": self.id, "update": update})

    def serve(self):
        for line in sys.stdin:
            message = json.loads(line)
            if "method" not in message:
                self.replies[message["id"]].put(message["result"])
            elif message["method"] == "session/cancel":
                self.cancelled.set()
            else:
                self.cancelled.clear()
                threading.Thread(target=self.answer, args=[message], daemon=True).start()

    def answer(self, message):
        handle = getattr(self, message["method"].replace("/", "_"))
        try:
            self.send(id=message["id"], result=handle(**message["params"]))
        except Failure as failure:
            self.send(id=message["id"], error=failure.args[0])

    def initialize(self, **_):
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": bool(SESSIONS)}}

    def session_new(self, **place):
        if os.environ.get("SIGNED_OUT"):
            raise Failure({"code": -32000, "message": "Authentication required"})
        self.id, self.state = uuid.uuid4().hex, {"messages": [], "usd": 0}
        self.connect(place["mcpServers"][0])
        return {"sessionId": self.id}

    def session_load(self, **place):
        self.id = place["sessionId"]
        if not (path := Path(SESSIONS, self.id)).exists():
            raise Failure({"code": -32002, "message": "Resource not found"})
        if not (saved := path.read_text()).endswith("}"):  # a kill can leave the file empty
            self.fault(None, saved or "exit")
        self.state = json.loads(saved)
        self.update("agent_message_chunk", content={"type": "text", "text": "REPLAYED"})
        self.update("tool_call", toolCallId="old", title="REPLAYED", status="completed")
        self.connect(place["mcpServers"][0])
        return {}

    def connect(self, server):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.server = subprocess.Popen([server["command"], *server["args"]], **pipes)
        self.mcp("initialize", protocolVersion="2025-06-18")
        self.tools = [tool["name"] for tool in self.mcp("tools/list")["tools"]]

    def mcp(self, method, **params):
        message = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        print(json.dumps(message), file=self.server.stdin, flush=True)
        return json.loads(self.server.stdout.readline())["result"]

    def remember(self, *messages):
        self.state["messages"] += messages
        if SESSIONS:
            Path(SESSIONS, self.id).write_text(json.dumps(self.state))

    def think(self):
        tools = [{"type": "function", "function": {"name": name}} for name in self.tools]
        body = {"model": "worker", "messages": self.state["messages"], "tools": tools}
        url = f"{os.environ['MODEL_URL']}/chat/completions"
        with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
            return json.load(response)["choices"][0]["message"]

    def session_prompt(self, prompt, **_):
        self.remember({"role": "user", "content": prompt[0]["text"]})
        while not self.cancelled.is_set():
            reply = self.think()
            if self.cancelled.is_set():
                break
            if reply["content"]:
                self.update(
                    "agent_message_chunk", content={"type": "text", "text": reply["content"]}
                )
            results = [
                {"role": "tool", "tool_call_id": each["id"], "content": self.act(each)}
                for each in reply.get("tool_calls", ())
            ]
            self.remember(reply, *results)
            if not results:
                return {"stopReason": "end_turn", **self.report_cost()}
        return {"stopReason": "cancelled"}

    def report_cost(self):
        if not (cost := os.environ.get("COST")):
            return {}
        self.state["usd"] += float(cost)
        self.remember()
        self.update(
            "usage_update", used=1, size=9, cost={"amount": self.state["usd"], "currency": "USD"}
        )
        return {"usage": {"totalTokens": 1000, "inputTokens": 900, "outputTokens": 100}}

    def act(self, call):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        if name in ("bash", "write", "request", "fault"):
            return getattr(self, name)(call["id"], **arguments)
        self.update(
            "tool_call", toolCallId=call["id"], title=f"mcp__keepat__{name}", rawInput=arguments
        )
        if not self.may({"toolCallId": call["id"]}):
            return "REJECTED"
        text = self.mcp("tools/call", name=name, arguments=arguments)["content"][0]["text"]
        return self.end(call["id"], text, True)

    def may(self, call):
        self.replies[number := next(self.ids)] = queue.Queue()
        params = {"sessionId": self.id, "toolCall": call, "options": OPTIONS}
        self.send(id=number, method="session/request_permission", params=params)
        outcome = self.replies[number].get()["outcome"]
        assert outcome.get("optionId") != "allow_always"
        return outcome.get("optionId") == "allow_once"

    def begin(self, number, asks, **call):
        self.update("tool_call", toolCallId=number, status="pending", **call)
        return not asks or self.may({"toolCallId": number, **call})

    def end(self, number, text, ok):
        content = [{"type": "content", "content": {"type": "text", "text": text}}]
        status = "completed" if ok else "failed"
        self.update("tool_call_update", toolCallId=number, status=status, content=content)
        return text

    def bash(self, number, command, asks=True):
        if not self.begin(
            number, asks, kind="execute", title=command, rawInput={"command": command}
        ):
            return self.end(number, "REJECTED", False)
        how = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(["bash", "-c", command], text=True, check=False, **how)
        return self.end(number, done.stdout, not done.returncode)

    def write(self, number, path, text, asks=True):
        whole = str(Path(path).absolute())
        call = {"kind": "edit", "title": f"Write {path}", "locations": [{"path": whole}]}
        if not self.begin(
            number, asks, content=[{"type": "diff", "path": whole, "newText": text}], **call
        ):
            return self.end(number, "REJECTED", False)
        try:
            Path(path).write_text(text)
        except OSError as error:
            return self.end(number, f"FAILED: {error}", False)
        return self.end(number, f"WROTE {text}", True)

    def request(self, number, call):
        is_allowed = self.begin(number, True, **call)
        return self.end(number, "ALLOWED" if is_allowed else "REJECTED", is_allowed)

    def fault(self, _, how, **error):
        if how == "error":
            raise Failure(error)
        if how == "exit":
            print("out of luck", file=sys.stderr, flush=True)
            os._exit(3)
        if how == "babble":
            print("blah\n" * 100, flush=True)
        time.sleep(600)


if __name__ == "__main__":
    Agent().serve()
