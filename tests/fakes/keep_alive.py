"""werkzeug ends a connection after each answer. A cloud keeps it, which also costs far less."""

import io

from werkzeug.serving import WSGIRequestHandler
from werkzeug.test import run_wsgi_app


class KeepAlive(WSGIRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def run_wsgi(self):
        environ = self.make_environ()
        chunked = environ.get("wsgi.input_terminated")
        sent = environ["wsgi.input"].read(-1 if chunked else int(environ.get("CONTENT_LENGTH", 0)))
        environ["wsgi.input"] = io.BytesIO(sent)
        parts, status, headers = run_wsgi_app(self.server.app, environ, buffered=True)
        body = b"".join(parts)
        if self.command == "HEAD":
            body = b""
        else:
            headers["Content-Length"] = len(body)
        self.wfile.write(f"HTTP/1.1 {status}\r\n{headers}".encode("latin-1") + body)
