"""`replace`, and the guards that it shares with `sync`."""

import pytest

from tests.target_segment_etl.support import (
    BY_FIELD,
    BY_ID,
    LAST,
    SYNC,
    TARGET,
    TWO,
    A,
    B,
    grouped,
    stream,
    users,
)

REPLACE = {"mode": "replace"}
REMEMBERED = SYNC | REPLACE
LONG = "x" * 121


def test_each_segment_gets_one_whole_file(load, feed):
    feed.add_segment(A, ["old1"])
    rows = grouped(aB3dE=users(1, 2, 3, 1), Zx9Qp=users(1))
    rows += [{"id": "user3", "seg": A, "_sdc_deleted_at": "2026-01-01"}]
    run = load(BY_FIELD | REPLACE | {"max_file_rows": 1}, rows)
    assert run.files == [
        ("replace", [["user1", A], ["user2", A]]),
        ("replace", [["user1", B]]),
    ]
    assert (feed.members(A), feed.members(B)) == (set(users(1, 2)), {"user1"})
    assert run.states == [LAST]


@pytest.mark.parametrize("mode", [REPLACE, SYNC])
def test_a_partial_extract_changes_nothing(load, mode):
    run = load.send(BY_ID | mode, stream(users(1, 2))[:2], code=1)
    assert "the input may be partial" in run.last_words
    assert run.paths == run.states == []


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (BY_ID, "set `allow_empty`"),
        (BY_FIELD, "set `allow_empty`"),
        (BY_ID | {"allow_empty": True}, "Set `snapshot_dir`"),
    ],
)
def test_a_replace_file_is_never_empty(load, settings, words):
    run = load(settings | REPLACE, [], code=1)
    assert words in run.last_words
    assert run.paths == run.states == []


def test_with_a_snapshot_it_guards_the_size_and_can_empty(load, feed):
    settings = BY_FIELD | REMEMBERED
    load(settings, grouped(aB3dE=users(1, 2, 3), Zx9Qp=users(1)))
    run = load(settings, grouped(aB3dE=users(1), Zx9Qp=users(2)), code=1)
    assert "shrink from 3 to 1" in run.last_words
    assert run.files == [("replace", [["user2", B]])]
    assert run.states == []
    assert load(settings | {"allow_empty": True}, []).kinds == ["delta"]
    assert feed.members(A) == feed.members(B) == set()


@pytest.mark.parametrize("mode", [REPLACE, SYNC])
def test_too_many_rejects_stop_removals_but_not_adds(cli, load, feed, mode):
    load(BY_ID | mode, users(1, 2))
    run = load(BY_ID | mode, [*users(2, 3), LONG], code=1)
    assert run.kinds == ["delta"]
    assert feed.members(A) == set(users(1, 2, 3))

    rejects = (cli.folder / f"{TARGET}.rejects.jsonl").read_bytes()
    load.send(BY_ID | mode, rejects.replace(LONG.encode(), b"user4"))
    assert feed.members(A) == set(users(1, 2, 3, 4))
    load(BY_ID | mode, users(2, 3))
    assert feed.members(A) == set(users(2, 3))


@pytest.mark.parametrize("mode", [REPLACE, REMEMBERED, SYNC])
def test_a_rejected_row_whose_key_can_be_read_is_not_removed(load, feed, mode):
    feed.use_identities()
    ann, bob, cat = ({"id": f"C00{n}", "email": f"{n}@b.co"} for n in range(3))
    settings = TWO | mode | {"max_rejects": 1}
    load(settings, [ann, bob, cat])
    load(settings, [ann | {"email": LONG}, bob])
    assert feed.members(A) == {"0@b.co", "1@b.co"}
    load(settings, [bob])
    assert feed.members(A) == {"1@b.co"}


def test_a_row_that_may_or_may_not_be_a_member_blocks_a_blind_replace(load, feed):
    feed.add_segment(A, ["user1"])
    rows = [{"id": f"user{n}", "updateType": "?"} for n in (1, 2)] + ["user3"]
    run = load(BY_ID | REPLACE | {"max_rejects": 2}, rows, code=1)
    assert "Nobody was removed" in run.last_words
    assert feed.members(A) == set(users(1, 3))


def test_two_streams_may_not_replace_one_segment(load):
    messages = [*stream(users(1), "one"), *stream(users(2), "two")]
    run = load.send(BY_ID | REPLACE, messages, code=1)
    assert f"both go to segment {A}" in run.last_words
    assert run.paths == []


def test_a_segment_of_two_lists_needs_both(load):
    settings = BY_FIELD | REPLACE | {"segment_id_lookup": {"1": A, "2": A}}
    run = load.send(settings, stream([{"id": "user1", "seg": 1}], seg=[1]), code=1)
    assert "did not read every value" in run.last_words
    assert run.paths == []


def test_a_member_whom_a_replay_added_stays_while_their_row_is_rejected(
    cli, load, feed
):
    feed.use_identities()
    settings = TWO | SYNC | {"max_rejects": 1}
    ann, bob = {"id": "C001", "email": "ann@b.co"}, {"id": "C002", "email": LONG}
    load(settings, [ann])
    load(settings, [ann, bob])
    rejects = (cli.folder / f"{TARGET}.rejects.jsonl").read_bytes()
    load.send(settings, rejects.replace(LONG.encode(), b"bob@b.co"))
    assert load(settings, [ann, bob]).kinds == ["replace"]
    assert feed.members(A) == {"ann@b.co", "bob@b.co"}
