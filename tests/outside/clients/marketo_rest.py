"""Reads with marketorestpython, and prints what it read as JSON.

Runs in that library's own environment. The arguments are the sandbox's URL and a time.
"""

import json
import sys

from marketorestpython.client import MarketoClient

url, since = sys.argv[1:]
client = MarketoClient("123-ABC-456", "sandbox-client", "sandbox-secret")
client.host = url
call = client.execute

fields = [field["rest"]["name"] for field in call("describe") if "rest" in field]
types = [kind["id"] for kind in call("get_activity_types")]
read = {
    "list_leads": call("get_multiple_leads_by_list_id", listId=1001, fields=fields),
    "activities": [
        activity
        for at in range(0, len(types), 10)
        for activity in call(
            "get_lead_activities",
            activityTypeIds=list(map(str, types[at : at + 10])),
            sinceDatetime=since,
        )
    ],
    "lists": call("get_multiple_lists"),
    "campaigns": call("get_multiple_campaigns"),
    "programs": call("browse_programs"),
}
print(json.dumps(read))
