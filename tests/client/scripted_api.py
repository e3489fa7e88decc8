"""A scripted Messages API that plays the model for a real Claude Code client.

The main conversation makes the launches of a Session in turn. A workflow agent is known by an `@@name` tag in its
prompt, and is answered as the Agents given for the first letter of that name.
"""

import itertools
import json
import re
import select
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.client.cases import FINISHED, Agents, Launched, Request

RECORD_WAIT_S = 2
INSTRUCTED_LENGTH = re.compile(r"want it finished like this.*?(\.slice\(0, \d+\))")
NO_TOKENS = {"input_tokens": 0, "output_tokens": 0}
SUMMARY_TOKENS = {"input_tokens": 1_000_000, "output_tokens": 0}
"""A compaction costs $4."""


def text_block(text):
    return {"type": "text", "text": text}


def tool_call(name, /, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


class ScriptedApi(ThreadingHTTPServer):
    """Serves one Session on the loopback, and keeps what it saw."""

    request_queue_size = 512

    def __init__(self, session, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.session = session
        self.root = root
        self.serials = itertools.count(1)
        self.launched = []
        self.requests = []
        self.attempts = Counter()
        self.first_calls = list(session.first_calls)
        self.history = ""
        self.sizing_questions = []
        self.told_to_write_expect = set()
        self.workflow_description = ""

    def next_move(self, body):
        """Return the main conversation's next block."""
        descriptions = {tool["name"]: tool.get("description") for tool in body.get("tools", [])}
        if "Workflow" not in descriptions:
            return text_block("This is some side request.")
        self.workflow_description = descriptions["Workflow"]
        self.history = json.dumps(body["messages"], ensure_ascii=False)
        if self.first_calls:
            return {"type": "tool_use", **self.first_calls.pop(0)}

        has_new_receipt = bool(self.launched) and not self.launched[-1].receipt
        if has_new_receipt:
            self.read_receipt(body)
        to_come = self.session.launches[len(self.launched) :]
        if to_come and to_come[0].stops_the_last and not self.launched[-1].was_told_to_stop:
            return self.stop_the_last()
        goes_at_once = bool(to_come) and (to_come[0].beside or to_come[0].stops_the_last)
        if not goes_at_once and not self.have_all_ended(wait_s=0 if has_new_receipt else RECORD_WAIT_S):
            return text_block("Waiting.")
        if not to_come:
            return text_block(FINISHED)
        if to_come[0].cuts and not INSTRUCTED_LENGTH.search(self.history):
            return text_block("Waiting.")
        return self.launch(to_come[0])

    def launch(self, launch):
        arguments = dict(launch.input)
        if launch.resumes_the_last:
            arguments["resumeFromRunId"] = [earlier.run_id for earlier in self.launched if earlier.run_id][-1]
        if launch.cuts:
            cut = f"{launch.cuts}{INSTRUCTED_LENGTH.findall(self.history)[-1]}"
            arguments["script"] = arguments["script"].replace(launch.cuts, cut)
        self.launched.append(Launched(began_s=time.time()))
        return tool_call("Workflow", **arguments)

    def stop_the_last(self):
        """Return a TaskStop call, once the run has had answers that cost something."""
        wait_until(lambda: sum(request.was_answered for request in self.requests) >= 4, 60)
        self.launched[-1].was_told_to_stop = True
        return tool_call("TaskStop", task_id=self.launched[-1].task_id)

    def read_receipt(self, body):
        contents = [
            message["content"] for message in body["messages"] if isinstance(message["content"], list)
        ]
        results = [block for content in contents for block in content if block["type"] == "tool_result"]
        launched = self.launched[-1]
        launched.receipt = str(results[-1]["content"])
        task = re.search(r"Task ID: (\w+)", launched.receipt)
        run = re.search(r"Run ID: ([\w-]+)", launched.receipt)
        if task and run:
            launched.task_id = task[1]
            launched.run_id = run[1]

    def have_all_ended(self, wait_s):
        """Tell whether each launch was refused or has its record, which can come just after the news of its end."""
        return wait_until(lambda: all(self.has_ended(launched) for launched in self.launched), wait_s)

    def has_ended(self, launched):
        """Tell whether a launch is over, and keep its record before a resume overwrites it."""
        if not launched.run_id or launched.record:
            return True
        for path in self.root.glob(f"config/projects/*/*/workflows/{launched.run_id}.json"):
            try:
                record = json.loads(path.read_bytes())
            except ValueError:  # half written
                continue
            if record["taskId"] == launched.task_id:
                launched.record = record
        return bool(launched.record)

    def window_headers(self):
        """Return a subscription's headers. Each answered request of an agent uses up some of both windows."""
        if self.session.window is None:
            return {}
        window = self.session.window
        answered = [request for request in self.requests if request.was_answered]
        percent = window.percent
        resets_at = str(int(window.resets_at_s))
        if time.time() > window.resets_at_s:
            answered = [request for request in answered if request.at_s > window.resets_at_s]
            percent = 0
            resets_at = str(int(window.resets_at_s) + 5 * 3600)
        percent += window.percent_per_request * len(answered)
        return {
            "anthropic-ratelimit-unified-status": "allowed",
            "anthropic-ratelimit-unified-5h-utilization": str(percent / 100),
            "anthropic-ratelimit-unified-5h-reset": resets_at,
            "anthropic-ratelimit-unified-7d-utilization": str(percent / 1000),
            "anthropic-ratelimit-unified-7d-reset": resets_at,
        }


def wait_until(is_true, timeout_s):
    """Return whether something that another process does came true in time."""
    deadline = time.monotonic() + timeout_s
    while not is_true():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.02)
    return True


def asks_for_summary(body):
    """Tell whether a request is a compaction."""
    last = [message for message in body["messages"] if message["role"] == "user"][-1]["content"]
    last_text = last if isinstance(last, str) else last[-1].get("text", "")
    return "<summary>" in last_text and "<task-notification>" not in last_text


class Handler(BaseHTTPRequestHandler):
    """Answers one request."""

    def log_message(self, format, *args):
        pass

    def do_POST(self):
        content = self.rfile.read(int(self.headers["content-length"]))
        body = json.loads(content)
        is_agent = "x-claude-code-agent-id" in self.headers
        if b"meta.expect" in content:
            self.server.told_to_write_expect.add("agent" if is_agent else "main")
        if is_agent:
            self.serve_agent(body)
        elif b"===== DATA " in content and not body.get("tools"):
            self.serve_sizing(body)
        elif asks_for_summary(body):
            self.stream(body, text_block("<summary>A workflow is running.</summary>"), SUMMARY_TOKENS, 0)
        else:
            session = self.server.session
            tokens = session.main_tokens or NO_TOKENS
            self.stream(body, self.server.next_move(body), tokens, 0, Agents(pieces=session.main_pieces))

    def serve_sizing(self, body):
        self.server.sizing_questions.append(body)
        sizing = self.server.session.sizing
        if sizing.is_rejected:
            self.send_error(400)
        elif not select.select([self.connection], [], [], sizing.seconds)[0]:
            self.send_whole(body, text_block(sizing.text), {**NO_TOKENS, "input_tokens": sizing.input_tokens})

    def serve_agent(self, body):
        tag = re.search(r"@@(\w+)", json.dumps(body["messages"]))
        name = tag[1] if tag else "zfork"
        if asks_for_summary(body):
            self.compact(body, name)
            return
        agents = self.server.session.agents.get(name[0], Agents())
        replies = [message["content"] for message in body["messages"] if message["role"] == "assistant"]
        request = Request(
            agent=name,
            turn=len(replies),
            launch=len(self.server.launched) - 1,
            at_s=time.time(),
            earlier_blocks=[block["type"] for reply in replies for block in reply],
        )
        self.server.requests.append(request)
        self.server.attempts[name] += 1

        if self.server.session.gate and len(self.server.requests) > 12:
            wait_until(self.server.session.gate.exists, 300)
        if agents.is_rejected:
            self.send_error(400)
            return

        seconds = agents.seconds
        tokens = {
            "input_tokens": agents.input_tokens_at.get(request.turn, agents.input_tokens),
            "output_tokens": 0,
        }
        if agents.stalls_once and self.server.attempts[name] == 1:
            seconds = 600
            tokens = NO_TOKENS
        try:
            if body.get("stream"):
                self.stream(body, self.answer(body, request, agents), tokens, seconds, agents)
            else:
                self.send_whole(body, self.answer(body, request, agents), tokens)
        except ConnectionError:
            return
        request.was_answered = agents.ending != "error" or not body.get("stream")

    def compact(self, body, name):
        """Answer an agent's compaction. It goes on under a name that starts with `y`."""
        launch = len(self.server.launched) - 1
        self.server.requests.append(Request("zsummary", 0, launch, time.time(), [], was_answered=True))
        self.stream(body, text_block(f"<summary>@@y{name}</summary>"), SUMMARY_TOKENS, 0.1)

    def answer(self, body, request, agents):
        if request.turn in agents.calls:
            tool, arguments = agents.calls[request.turn]
            return tool_call(tool, **arguments)
        if request.agent.startswith("s"):  # a web search
            return text_block("Nothing was found.")
        if request.turn + 1 < agents.requests:
            return tool_call("Read", file_path=str(self.server.root / "project" / "notes.txt"))
        if any(tool["name"] == "StructuredOutput" for tool in body["tools"]):
            return tool_call("StructuredOutput", **(agents.result or {"name": request.agent}))
        return text_block(request.agent)

    def new_serial(self):
        return f"{time.time_ns()}_{next(self.server.serials)}"  # a resumed session must not meet an id twice

    def send_whole(self, body, block, tokens):
        serial = self.new_serial()
        reason = "end_turn"
        if block["type"] == "tool_use":
            block = {**block, "id": f"toolu_{serial}"}
            reason = "tool_use"
        message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": body["model"]}
        content = json.dumps({**message, "content": [block], "stop_reason": reason, "usage": tokens}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def stream(self, body, block, tokens, seconds, manner=None):
        manner = manner or Agents()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        for name, value in self.server.window_headers().items():
            self.send_header(name, value)
        self.end_headers()

        serial = self.new_serial()
        message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "content": []}
        self.event("message_start", message={**message, "model": body["model"], "usage": tokens})
        if seconds > 0 and select.select([self.connection], [], [], seconds)[0]:
            raise ConnectionAbortedError  # the client has hung up
        if manner.ending == "error":
            self.event("error", error={"type": "api_error", "message": "scripted"})
            return

        if block["type"] == "text":
            self.stream_text(block["text"], manner.pieces)
            reason = "end_turn"
        else:
            has_preamble = manner.pieces > 1
            if has_preamble:
                self.stream_text("word ", manner.pieces)
            empty = {**block, "id": f"toolu_{serial}", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            self.stream_block(int(has_preamble), empty, [delta])
            reason = "tool_use"
        if manner.ending == "no_reason":
            reason = None
        self.event(
            "message_delta", delta={"stop_reason": reason}, usage={"output_tokens": tokens["output_tokens"]}
        )
        self.event("message_stop")

    def stream_text(self, text, pieces):
        self.stream_block(0, text_block(""), [{"type": "text_delta", "text": text}] * pieces)

    def stream_block(self, index, empty, deltas):
        self.event("content_block_start", index=index, content_block=empty)
        for delta in deltas:
            self.event("content_block_delta", index=index, delta=delta)
        self.event("content_block_stop", index=index)

    def event(self, kind, **fields):
        self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())
