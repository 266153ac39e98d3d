"""The feed applies files as Salesforce documents, or as a switch says."""

import gzip
import io
import re
import zipfile
from dataclasses import fields

import pysequoia
import pytest

from martech_sandbox.clock import Clock
from martech_sandbox.feed import Feed, Switches
from tests.support.needs import ROOT

DELTA = "segment-delta-2026-01-02_03-04-05.csv"
REPLACE = "segment-replace-2026-01-02_03-04-04.csv"
HEADER = "userId,segmentId,updateType"


@pytest.fixture
def feed(tmp_path):
    feed = Feed(Clock(), tmp_path)
    feed.add_segment("abcde", ["old1", "old2"])
    feed.add_segment("fghij")
    return feed


def text(*lines):
    return "".join(line + "\r\n" for line in lines).encode()


def run(feed, name, data):
    (feed.inbound / name).write_bytes(data)
    (job,) = feed.process()
    folder = "failed" if job.status == "Error" else "processed"
    assert (feed.path(folder) / name).exists()
    return job


def test_a_delta_changes_many_segments_and_adds_by_default(feed):
    run(
        feed,
        DELTA,
        text(HEADER, "old1,abcde,Remove", "new1,fghij,", '"a,""b",fghij,Add'),
    )
    assert feed.members("abcde") == {"old2"}
    assert feed.members("fghij") == {"new1", 'a,"b'}


def test_a_replace_sets_the_members_and_ignores_update_type(feed):
    run(feed, REPLACE, text(HEADER, "new1,abcde,Remove"))
    assert feed.members("abcde") == {"new1"}


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, data in enumerate(contents):
            archive.writestr(f"{number}.csv", data)
    return buffer.getvalue()


GOOD = text(HEADER, "new1,abcde,Add")


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        (DELTA, b"\xef\xbb\xbf" + GOOD, "BOM"),
        (DELTA, GOOD + b"\xff", "UTF-8"),
        (DELTA, b"", "segmentId"),
        (DELTA, text("attribute:emailAddress,segmentId", "a@b.co,abcde"), "identity"),
        (DELTA, text("attribute:shoe,userId,segmentId", "9,new1,abcde"), "not known"),
        (DELTA, text(HEADER, "new1,nope1,Add"), "10%"),
        (DELTA, text(HEADER, "é" * 61 + ",abcde,Add"), "10%"),
        (DELTA, text(HEADER, "new1,abcde"), "10%"),
        (REPLACE, GOOD + text("new2,fghij,Add"), "more than one"),
        (REPLACE, text(HEADER), "no rows"),
        (DELTA + ".gz", gzip.compress(GOOD, mtime=0)[:-4], "cut short"),
        (DELTA + ".zip", zipped(GOOD, GOOD), "one CSV"),
        (DELTA + ".pgp", GOOD, "not encrypted"),
    ],
)
def test_a_bad_file_fails_and_changes_nothing(feed, name, data, reason):
    assert reason in run(feed, name, data).reason
    assert feed.members("abcde") == {"old1", "old2"}


@pytest.mark.parametrize(("bad", "status"), [(9, "Complete"), (10, "Error")])
def test_a_job_fails_once_errors_reach_a_tenth(feed, bad, status):
    rows = [f"user{n},fghij,{'Oops' if n < bad else 'Add'}" for n in range(100)]
    assert run(feed, DELTA, text(HEADER, *rows)).status == status
    assert len(feed.members("fghij")) == (91 if bad == 9 else 0)


def test_files_may_be_compressed_encrypted_and_stamped_to_the_day(feed):
    key = pysequoia.Cert.from_bytes(feed.pgp_public_key.encode())
    secret = pysequoia.encrypt(zipped(GOOD), [key])
    run(feed, "segment-replace-2026-01-02.csv.zip.pgp", secret)
    assert feed.members("abcde") == {"new1"}


def test_any_identity_finds_a_profile_and_email_ignores_case(feed):
    feed.use_identities(["alternateId"])
    feed.add_profile(emailAddress="ann@example.com", alternateId="A001")
    header = "attribute:alternateId,attribute:emailAddress,segmentId,updateType"
    run(feed, DELTA, text(header, ",ANN@example.com,fghij,Add"))
    assert feed.members("fghij", "alternateId") == {"A001"}
    run(feed, DELTA, text(header, "A001,,fghij,Remove"))
    assert feed.members("fghij") == set()
    assert "identity" in run(feed, DELTA, GOOD).reason


def delta(*rows):
    return {DELTA: text(HEADER, *rows)}


TEN = [f"user{n},fghij,Add" for n in range(10)]
USERS = {f"user{n}" for n in range(10)}
BOTH = delta("new1,fghij,Add", "new1,fghij,Remove")
ONE = text(HEADER, "new1,fghij,Add")


@pytest.mark.parametrize(
    ("switch", "position", "files", "by_default", "switched"),
    [
        ("loose_names", False, {DELTA + ".part": ONE}, {"new1"}, set()),
        (
            "order",
            "name",
            {DELTA: ONE, REPLACE: text(HEADER, "new2,fghij,")},
            {"new1", "new2"},
            {"new2"},
        ),
        ("any_case", True, delta("new1,fghij,ADD"), set(), {"new1"}),
        (
            "extra_columns",
            True,
            {DELTA: text("userId,segmentId,name", "new1,fghij,Ann")},
            set(),
            {"new1"},
        ),
        ("bare_newlines", False, {DELTA: ONE.replace(b"\r", b"")}, {"new1"}, set()),
        ("conflict", "first", BOTH, set(), {"new1"}),
        ("conflict", "add", BOTH, set(), {"new1"}),
        (
            "conflict",
            "remove",
            delta("old1,fghij,Remove", "old1,fghij,Add"),
            {"old1"},
            set(),
        ),
        (
            "unknown_users",
            "skipped",
            delta("new1,fghij,", "old1,fghij,"),
            {"new1", "old1"},
            {"old1"},
        ),
        (
            "unknown_users",
            "error",
            delta("new1,fghij,", "old1,fghij,"),
            {"new1", "old1"},
            set(),
        ),
        ("ids_ignore_case", True, delta("OLD1,fghij,"), {"OLD1"}, {"old1"}),
        ("short_identities", "error", delta("abc,fghij,"), {"abc"}, set()),
        ("error_share", "running", delta(",fghij,", *TEN), USERS, set()),
        ("failed_rows", "kept", delta("new1,fghij,", ",fghij,"), set(), {"new1"}),
    ],
)
def test_a_switch_changes_the_members(
    tmp_path, switch, position, files, by_default, switched
):
    outcomes = []
    for switches in (Switches(), Switches(**{switch: position})):
        feed = Feed(Clock(), tmp_path / str(len(outcomes)))
        feed.switches = switches
        feed.add_profile(userId="old1")
        feed.add_segment("fghij")
        for name, data in files.items():
            (feed.inbound / name).write_bytes(data)
        feed.process()
        outcomes.append(feed.members("fghij"))
    assert outcomes == [by_default, switched]


def test_switches_skip_old_and_reused_names_and_fail_other_files(feed):
    run(feed, DELTA, GOOD)
    assert (
        run(feed, REPLACE, GOOD).status == run(feed, DELTA, GOOD).status == "Complete"
    )
    (feed.inbound / "notes.txt").touch()
    assert feed.process() == []
    feed.switches = Switches(other_names="failed", empty_replace="ignored")
    assert run(feed, "notes.txt", b"").status == "Error"
    assert run(feed, REPLACE, text(HEADER)).status == "Complete"
    feed.switches = Switches(older_stamps="skipped", reused_names="skipped")
    assert "later stamp" in run(feed, REPLACE, GOOD).reason
    assert "used before" in run(feed, DELTA, GOOD).reason


@pytest.mark.parametrize(
    ("position", "left"), [("first", {"a@b.co"}), ("merged", set()), ("error", set())]
)
def test_a_row_with_identities_of_two_profiles(feed, position, left):
    feed.switches.two_profiles = position
    feed.use_identities()
    feed.add_profile(emailAddress="a@b.co")
    feed.add_profile(customerId="C001")
    header = "attribute:emailAddress,attribute:customerId,segmentId,updateType"
    job = run(feed, DELTA, text(header, "a@b.co,C001,fghij,Add"))
    assert (job.status == "Error") == (position == "error")
    run(feed, DELTA, text(header, ",C001,fghij,Remove"))
    assert feed.members("fghij") == left


def test_faults_fail_a_job_or_lose_rows_in_silence(feed):
    feed.faults.add("refuse", "job")
    assert run(feed, DELTA, text(HEADER, *TEN)).status == "Error"
    feed.faults.add("lose", "job", rows=2)
    assert run(feed, DELTA, text(HEADER, *TEN)).status == "Complete"
    assert feed.members("fghij") == USERS - {"user0", "user1"}


def test_the_manual_lists_every_switch():
    section = (ROOT / "docs/sandbox-feed.md").read_text().split("## ")[-2]
    assert re.findall(r"(?m)^\| `(\w+)`", section) == [f.name for f in fields(Switches)]
