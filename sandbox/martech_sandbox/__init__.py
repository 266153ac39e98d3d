"""Local stand-ins for Marketing Cloud, Marketo and the Personalization feed.

Nothing here imports the plugins, so a misreading of an API cannot cancel itself out.
"""
