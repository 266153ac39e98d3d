"""Starts singer-io's tap-marketo against the URL in the first argument.

No setting does that: left alone, it always calls Marketo.
"""

import sys

from tap_marketo.client import Client

import tap_marketo

if __name__ == "__main__":
    base = sys.argv.pop(1)
    # Our own tap has the same import name, and no such method.
    assert callable(Client.get_url)
    Client.get_url = lambda _, path: f"{base}/{path}"
    tap_marketo.main()
