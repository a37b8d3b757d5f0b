"""Uses an installed Moot as a newcomer would, in an empty folder. `.ci/wheel` runs this."""

import json
import re
import socket
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from threading import Thread

import openai

import moot
from moot.testing import ScriptedModel

MOOT = str(Path(sys.executable).with_name("moot"))


class Adder(BaseHTTPRequestHandler):
    """An OpenAI-compatible model that does the sum in its prompt."""

    def do_POST(self) -> None:
        prompt = self.rfile.read(int(self.headers["Content-Length"])).decode()
        left, right = re.findall(r"What is (\d+) \+ (\d+)", prompt)[0]
        message = {"role": "assistant", "content": f"The answer is {int(left) + int(right)}."}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        choices = [{"message": message, "finish_reason": "stop"}]
        self.wfile.write(json.dumps({"choices": choices}).encode())

    def log_message(self, *_: object) -> None:
        pass


def library() -> None:
    assert find_spec("torch") is None, "the base install has grown by torch"
    model = ScriptedModel("The answer is 4.")
    result = moot.ask("What is 2 + 2?", model=model)
    assert (result.answer, result.usage.calls) == ("4", 2), result

    # The example questions and the report's files must be installed too.
    moot.evaluate("example", model=model, limit=1, out="run", progress=False)
    assert "The answer" in moot.load_run("run").to_pandas()["reply"][0]
    assert moot.write_report("run").exists()


def commands() -> None:
    adder = ThreadingHTTPServer(("127.0.0.1", 0), Adder)
    Thread(target=adder.serve_forever, daemon=True).start()
    address = ["--base-url", f"http://127.0.0.1:{adder.server_port}/v1", "--concurrency", "4"]
    model = ["--model", "openai:adder", *address]

    asked = subprocess.check_output([MOOT, "ask", "What is 2 + 3?", "--json", *model])
    assert json.loads(asked)["answer"] == "5", asked

    rows = [f"What is {n} + 1?,{n + 1}" for n in range(12)]
    Path("sums.csv").write_text("\n".join(["question,answer", *rows]))
    tuned = subprocess.check_output([MOOT, "tune", "sums.csv", "--out", "policy", "--json", *model])
    assert json.loads(tuned)["policy"]["accuracy"] == 1, tuned

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = subprocess.Popen([MOOT, "serve", "--policy", "policy", "--port", str(port), *address])
    try:
        assert "The answer is 42" in first_reply(server, port, "What is 20 + 22?")
    finally:
        server.terminate()
    assert server.wait() == 0


def first_reply(server: "subprocess.Popen[bytes]", port: int, question: str) -> str:
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="unused", timeout=60)
    while server.poll() is None:
        try:
            completion = client.chat.completions.create(
                model="policy", messages=[{"role": "user", "content": question}]
            )
            return completion.choices[0].message.content or ""
        except openai.APITimeoutError:
            raise
        except openai.APIConnectionError:
            time.sleep(0.5)
    raise SystemExit("moot serve ended before it answered.")


if __name__ == "__main__":
    assert Path(moot.__file__).is_relative_to(sys.prefix), moot.__file__
    for name in sys.argv[1:]:
        {"library": library, "commands": commands}[name]()
        print(f"The installed Moot passed the check of its {name}.")
