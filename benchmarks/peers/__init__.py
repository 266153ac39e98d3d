"""Runs other people's taps, pointed at the sandbox and at nothing else.

The scripts beside this file run in the peers' own environments.
"""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from benchmarks.workspace import ROOT, Command, Measured, Workspace
from martech_sandbox.marketo import Marketo
from martech_sandbox.sfmc import Sfmc

HERE = Path(__file__).parent


def tool_python(name: str) -> Path:
    return ROOT / ".tools" / name / "bin" / "python"


def credentials(service: Marketo | Sfmc) -> dict[str, Any]:
    return {"client_id": service.client_id, "client_secret": service.client_secret}


def singer_marketo(
    work: Workspace, marketo: Marketo, streams: Collection[str], start: str
) -> Measured:
    """singer-io's tap-marketo. It needs at least 1 s between polls."""
    config = {"endpoint": "123-ABC-456", "start_date": start, "poll_interval": 1}
    command: Command = [
        *(tool_python("singer-marketo"), HERE / "singer_marketo.py", marketo.url),
        *("--config", work.json(config | credentials(marketo))),
    ]
    catalog = _select(work.run([*command, "--discover"]), streams)
    return work.run([*command, "--properties", work.json(catalog)])


def airbyte_marketo(
    work: Workspace, marketo: Marketo, streams: Collection[str], start: str
) -> Measured:
    python: Command = [tool_python("airbyte-marketo"), HERE / "airbyte_marketo.py"]
    settings = {"domain_url": marketo.url, "start_date": start}
    config: Command = ["--config", work.json(settings | credentials(marketo))]
    found = work.run([*python, "discover", *config]).messages()
    (catalog,) = (m["catalog"] for m in found if m["type"] == "CATALOG")
    # It runs words together, as in `activities_addto_list`.
    wanted = {name.replace("_", "") for name in streams}
    chosen = [
        {
            "stream": stream,
            "sync_mode": stream["supported_sync_modes"][-1],
            "destination_sync_mode": "append",
        }
        for stream in catalog["streams"]
        if stream["name"].replace("_", "") in wanted
    ]
    return work.run(
        [*python, "read", *config, "--catalog", work.json({"streams": chosen})]
    )


def exacttarget(
    work: Workspace, executable: Path, sfmc: Sfmc, ca: Path, stream: str, start: str
) -> Measured:
    """`sfmc` must be served over HTTPS, with a certificate that `ca` signed."""
    # It has no setting for the address, but pastes this straight after `https://`.
    subdomain = sfmc.url.removeprefix("https://") + "/t"
    config = {"tenant_subdomain": subdomain, "start_date": start, **credentials(sfmc)}
    command: Command = [executable, "--config", work.json(config)]
    env = {"REQUESTS_CA_BUNDLE": str(ca)}
    catalog = _select(work.run([*command, "--discover"], env=env), [stream])
    return work.run([*command, "--catalog", work.json(catalog)], env=env)


def _select(discovery: Measured, streams: Collection[str]) -> dict[str, Any]:
    entries = json.loads(discovery.stdout.read_text())["streams"]
    chosen = [entry for entry in entries if entry["tap_stream_id"] in streams]
    if len(chosen) != len(streams):
        raise AssertionError(f"The peer has only {[e['stream'] for e in entries]}")
    for entry in chosen:
        for item in entry["metadata"]:
            item["metadata"]["selected"] = True
    return {"streams": chosen}


MARKETO = {"tap-marketo": singer_marketo, "airbyte-source-marketo": airbyte_marketo}
