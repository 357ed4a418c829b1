"""The kinds of input. Each is a folder here, whose ``_kind.py`` defines its ``KIND``."""

# By the name that reports give it, each kind's package. The first that recognises the data takes it.
PACKAGES = {
    "images": "enoughdata._kinds.images",
    "text": "enoughdata._kinds.texts",
    "table": "enoughdata._kinds.tables",
}
