"""The kinds of input. Each is a package, whose ``kind.py`` defines its ``KIND``."""

# By the name that reports give it, each kind's package. The first that recognises the data takes it.
PACKAGES = {
    "images": "enoughdata._images",
    "text": "enoughdata._texts",
    "table": "enoughdata._tables",
}
