"""Serves a folder on loopback, and drives Chromium through its debugging pipe."""

import base64
import contextlib
import functools
import json
import os
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


@contextlib.contextmanager
def serve(folder, isolated=False):
    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self):
            if isolated:
                self.send_header("Cross-Origin-Opener-Policy", "same-origin")
                self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            super().end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Page:
    def __init__(self, url):
        options = "--headless --no-sandbox --disable-gpu --no-proxy-server --disable-background-networking"
        options += " --user-data-dir=profile --remote-debugging-pipe"
        script = f"exec chromium {options} 3<&0 4>&1 >/dev/null 2>&1"
        self.process = subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread, self.session = b"", {}
        target = self.send("Target.createTarget", url="about:blank", newWindow=True, width=760, height=760)
        self.session = self.send("Target.attachToTarget", **target, flatten=True)
        self.send("Page.navigate", url=url)

    def close(self):
        self.process.stdin.close()
        self.process.wait()

    def send(self, method, **parameters):
        self.process.stdin.write(
            json.dumps({"id": 1, "method": method, "params": parameters} | self.session).encode() + b"\0"
        )
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.unread:
                more = os.read(self.process.stdout.fileno(), 1 << 20)
                assert more, "Chromium has ended"
                self.unread += more
            message, _, self.unread = self.unread.partition(b"\0")
            if "id" in (answer := json.loads(message)):
                return answer["result"]

    def evaluate(self, body):
        """The body of an async function."""
        answer = self.send(
            "Runtime.evaluate",
            expression=f"(async () => {{{body}}})()",
            awaitPromise=True,
            returnByValue=True,
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, condition):
        assert self.evaluate(
            f"for (let n = 0; n < 1200 && !({condition}); ++n) await new Promise((go) => setTimeout(go, 50));"
            f"return !!({condition})"
        ), self.evaluate("return document.body.innerText")

    def drag(self, points):
        for kind, (x, y) in [
            ("Pressed", points[0]),
            *(("Moved", point) for point in points),
            ("Released", points[-1]),
        ]:
            self.send(
                "Input.dispatchMouseEvent",
                type=f"mouse{kind}",
                x=x,
                y=y,
                button="left",
                buttons=1,
                clickCount=1,
            )

    def screenshot(self, file):
        Path(file).write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
