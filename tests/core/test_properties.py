"""Property tests of the core's parsers and converters."""

import json
import re
from decimal import Decimal

import simplejson
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from martech_core.load.messages import LineDecoder, Record
from martech_core.load.validation import RecordValidator
from martech_core.names import distinct_names
from martech_core.threads import ordered_map

FRACTIONS = st.integers(-9, 9).map(lambda n: n + Decimal("0.5"))
SCALARS = (
    st.none() | st.booleans() | st.integers(-9, 9) | FRACTIONS | st.text(max_size=4)
)
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.just({})
RECORDS = st.lists(st.dictionaries(st.sampled_from("ab"), VALUES), max_size=6)
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
PROPERTY = st.fixed_dictionaries(
    {},
    optional={
        "type": st.lists(st.sampled_from(TYPES), min_size=1, max_size=2, unique=True),
        "maxLength": st.integers(0, 3),
        "minimum": st.integers(-3, 3),
        "items": st.just({"type": "string"}),
        "format": st.just("date-time"),
    },
)


@given(RECORDS, PROPERTY, PROPERTY, st.sets(st.sampled_from("ab")))
def test_validation_agrees_with_jsonschema(records, a, b, required):
    schema = {"properties": {"a": a, "b": b}, "required": sorted(required)}
    valid = Draft202012Validator(schema).is_valid
    faults = RecordValidator("s", schema, None).faults(records)
    assert set(faults) == {i for i, record in enumerate(records) if not valid(record)}


@given(
    RECORDS, st.integers(1, 40), st.sampled_from(["\n", "\r\n", "\n\n"]), st.booleans()
)
def test_lines_decode_alike_wherever_the_blocks_end(records, size, ending, bom):
    lines = (simplejson.dumps(record, ensure_ascii=False) for record in records)
    data = ending.join(lines).encode("utf-8-sig" if bom else "utf-8")
    blocks = [data[at : at + size] for at in range(0, len(data), size)]
    decoded = [row for rows in LineDecoder(Record, "x").decode(blocks) for row in rows]
    assert json.dumps(decoded, default=repr) == json.dumps(records, default=repr)


@given(
    st.lists(st.text("aA _-1é注", max_size=4) | st.text(max_size=80), unique=True),
    st.sampled_from(["", "de_"]),
)
def test_names_are_valid_distinct_and_unmoved_by_newcomers(labels, prefix):
    things = [(label, label) for label in labels]
    names = distinct_names(things, prefix)
    assert len(set(names)) == len(labels)
    assert all(re.fullmatch("[a-z_][a-z0-9_]{0,62}", name) for name in names)
    assert distinct_names(things[:-1], prefix) == names[:-1]


@given(st.integers(0, 20), st.integers(1, 4))
def test_ordered_map_keeps_order_and_runs_only_so_far_ahead(count, ahead):
    taken = []
    items = (taken.append(n) or n for n in range(count))
    results = []
    for result in ordered_map(lambda n: -n, items, ahead):
        assert len(taken) <= len(results) + ahead
        results.append(result)
    assert results == [-n for n in range(count)]
