"""The kinds of input, and the door at which the user's data becomes a `Dataset` of one of them."""

# By the name that reports give it, each kind's class. The first that recognises the data takes it.
KINDS = {
    "images": "enoughdata._images.kind:Images",
    "text": "enoughdata._texts.kind:Texts",
    "table": "enoughdata._tables.kind:Tables",
}
