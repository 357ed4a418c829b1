"""Texts: a list of strings, a column of a table, or folders of text files."""

from enoughdata._kinds._kind import Kind
from enoughdata._kinds.texts._analysis import plan_texts
from enoughdata._kinds.texts._read import holds_texts, read_texts, text_copies
from enoughdata._kinds.texts._results import TextResults
from enoughdata._kinds.texts._trim import trim_texts
from enoughdata._kinds.texts._view import VIEW

KIND = Kind(
    name="text",
    recognises=holds_texts,
    read=read_texts,
    copies=text_copies,
    plan=plan_texts,
    trim=trim_texts,
    results=TextResults,
    view=VIEW,
)
