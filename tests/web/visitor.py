"""A visitor of the dashboard who has no browser."""

import http.client
import json
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class Visitor:
    """`link` is what `kuntur dashboard` prints."""

    def __init__(self, link):
        parts = urlsplit(link.strip())
        self.place, self.token = parts.netloc, parts.query.removeprefix("token=")
        self.headers = {}

    def get(self, path, method="GET", body=None, **headers):
        connection = http.client.HTTPConnection(self.place, timeout=60)
        try:
            connection.request(method, f"/{path}", body, self.headers | headers)
            answer = connection.getresponse()
            return Answer(answer.status, answer.headers, answer.read().decode())
        finally:
            connection.close()

    def sign_in(self):
        answer = self.get(f"?token={self.token}")
        self.headers["Cookie"] = answer.headers["Set-Cookie"].partition(";")[0]
        return self

    def ask(self, view, **query):
        return json.loads(self.get(f"api/{view}?{urlencode(query)}").text)
