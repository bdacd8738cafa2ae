"""Checks messages against proto/asyncapi.yaml, as a program that knows nothing else would."""

import base64
import re

import msgspec
from jsonschema import Draft7Validator

from tests.pool_fixture import ROOT

PATH = ROOT / "proto/asyncapi.yaml"


class Contract:
    def __init__(self):
        self.document = msgspec.yaml.decode(PATH.read_bytes())
        self._root = Draft7Validator(self.document)

    def resolve(self, node):
        while "$ref" in node:
            path, node = node["$ref"].split("/")[1:], self.document
            for key in path:
                node = node[key]
        return node

    def operation(self, subject, payload):
        """The one that a message on this subject belongs to. Raises if it does not fit."""
        for operation in self.document["operations"].values():
            channel = self.resolve(operation["channel"])
            if re.fullmatch(re.sub(r"\{\w+\}", "[^.]+", channel["address"]), subject):
                for message in operation.get("messages") or channel["messages"].values():
                    if self.fits(message, payload):
                        return operation
        raise AssertionError(f"the document has nothing like this on {subject}: {payload}")

    def fits(self, message, payload):
        return self._root.evolve(schema=self.resolve(message)["payload"]).is_valid(payload)

    def check_event(self, event):
        payload = self.document["components"]["messages"][event["type"]]["payload"]
        self._root.evolve(schema=payload).validate(event)
        assert list(event["data"]) == payload["allOf"][1]["properties"]["data"]["required"]


def as_json(value):
    """Of what MessagePack has decoded."""
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value
