"""Prints the server's OpenAPI document, from which the studio's client gets its types."""

import json

from lockgate.server.app import described

print(json.dumps(described()))
