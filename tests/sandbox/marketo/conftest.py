import csv
import io
from datetime import UTC, datetime

import pytest
import requests

JUNE = {"startAt": "2026-06-01T00:00:00Z", "endAt": "2026-06-30T00:00:00Z"}


class Client:
    """The least that speaks to the service. It retries nothing."""

    def __init__(self, marketo, session):
        self.marketo, self.session = marketo, session

    def send(self, method, path, **options):
        return self.session.request(method, f"{self.marketo.url}/{path}", **options)

    def identity(self, **overrides):
        params = {
            "grant_type": "client_credentials",
            "client_id": "sandbox-client",
            "client_secret": "sandbox-secret",
        }
        return self.send("GET", "identity/oauth/token", params=params | overrides)

    def log_in(self):
        token = self.identity().json()["access_token"]
        self.session.headers["Authorization"] = f"Bearer {token}"
        return token

    def wait(self, **amount):
        self.marketo.clock.advance(**amount)
        self.log_in()

    def get(self, path, **params):
        return self.send("GET", f"rest/v1/{path}.json", params=params).json()

    def asset(self, path, **params):
        return self.send("GET", f"rest/asset/v1/{path}.json", params=params).json()

    def create(self, kind="leads", **body):
        defaults = {"filter": {"createdAt": JUNE}}
        if kind == "leads":
            defaults["fields"] = ["id"]
        path = f"bulk/v1/{kind}/export/create.json"
        return self.send("POST", path, json=defaults | body).json()

    def job(self, kind="leads", **body):
        """Create a job, and return its path."""
        [job] = self.create(kind, **body)["result"]
        return f"bulk/v1/{kind}/export/{job['exportId']}"

    def step(self, job, name):
        return self.send(
            "GET" if name == "status" else "POST", f"{job}/{name}.json"
        ).json()

    def start(self, kind="leads", **body):
        job = self.job(kind, **body)
        assert self.step(job, "enqueue")["result"][0]["status"] == "Queued"
        return job

    def status(self, job):
        return self.step(job, "status")["result"][0]

    def states(self, jobs):
        return [self.status(job)["status"] for job in jobs]

    def file(self, job, **headers):
        return self.send("GET", f"{job}/file.json", headers=headers)

    def export(self, kind="leads", **body):
        return self.file(self.start(kind, **body)).content.decode()

    def rows(self, kind="leads", **body):
        return list(csv.DictReader(io.StringIO(self.export(kind, **body), newline="")))

    def since(self, moment="2026-06-01T00:00:00Z"):
        return self.get("activities/pagingtoken", sinceDatetime=moment)["nextPageToken"]

    @staticmethod
    def code(answer):
        """The error's code, or None."""
        return None if answer["success"] else answer["errors"][0]["code"]


@pytest.fixture
def api(marketo):
    """A client that has logged in, at noon on 15 June 2026."""
    marketo.clock.set(datetime(2026, 6, 15, 12, tzinfo=UTC))
    with requests.Session() as session:
        session.trust_env = False
        client = Client(marketo, session)
        client.log_in()
        yield client
