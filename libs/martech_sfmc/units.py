"""The business units of an enterprise."""

from contextlib import suppress

from martech_sfmc.auth import Unit
from martech_sfmc.rest import unit_ids
from martech_sfmc.soap import StatusError, retrieve_all


def parent_mid(unit: Unit) -> int:
    """The MID of the unit that owns what is shared. It may be this unit's own."""
    own, parent = unit_ids(unit)
    scopes = unit.scopes
    if parent == own and (scopes is None or "accounts_read" in scopes):
        # That the token's context names the parent is not documented.
        with suppress(StatusError):
            for found in retrieve_all(unit, "BusinessUnit", ("ID", "ParentID")):
                if found["ID"] == str(own):
                    return int(found["ParentID"] or 0) or own
    return parent


def active_mids(parent: Unit) -> list[int]:
    """The parent and all below it."""
    parent.require_scopes("accounts_read")
    found = retrieve_all(parent, "BusinessUnit", ("ID", "IsActive"), all_units=True)
    return sorted({int(u["ID"]) for u in found if u["IsActive"] not in {"0", "false"}})
