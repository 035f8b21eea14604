"""A hospital's sign-on proxy in small: HTTPS on loopback, and a header that names the user."""

import ssl
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx

ADDRESS = "127.0.0.2"  # from which it connects to the monitor


class _Forwarding(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {**self.headers, "X-User": self.server.user, "X-Forwarded-For": "127.0.0.9"}
        request = httpx.Request(
            self.command, self.server.to + self.path, headers=headers, content=body
        )
        answer = self.server.transport.handle_request(request)
        self.send_response(answer.status_code)
        for header in answer.headers.multi_items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(answer.read())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def proxy_to(server, certificate, key):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Forwarding) as proxy,
        httpx.HTTPTransport(verify=server.trust, local_address=ADDRESS) as proxy.transport,
    ):
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        proxy.to, proxy.url = server.url, f"https://127.0.0.1:{proxy.server_port}"
        Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
