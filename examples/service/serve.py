"""A saved classifier as a web service on this machine: python serve.py MODEL [PORT]"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import fernwood as fw

MOST_BYTES = 1_000_000


def make_server(model: Any, port: int) -> ThreadingHTTPServer:
    def answer(records: Any) -> list[dict[str, Any]]:
        labels, shares = model.predict(records).tolist(), model.predict_proba(records).tolist()
        classes = model.classes_.tolist()
        return [
            {"prediction": label, "probabilities": dict(zip(classes, own, strict=True))}
            for label, own in zip(labels, shares, strict=True)
        ]

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self) -> None:
            size = self.headers.get("Content-Length", "")
            if not (size.isdecimal() and len(size) < 10 and int(size) <= MOST_BYTES):
                return self.reply(413, {"error": f"Send at most {MOST_BYTES:,} bytes of JSON."})
            try:
                result = answer(json.loads(self.rfile.read(int(size))))
            except (ValueError, TypeError, RecursionError) as error:
                return self.reply(400, {"error": str(error)})  # it names a column, and no value
            return self.reply(200, result)

        def reply(self, status: int, body: Any) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    server = make_server(fw.load(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 8000)
    print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
