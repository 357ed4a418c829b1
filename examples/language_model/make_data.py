"""Write the paragraphs of Python's built-in help, one a line.

python make_data.py FILE
"""

import sys
from pathlib import Path
from pydoc_data.topics import topics

paragraphs = (" ".join(part.split()) for text in topics.values() for part in text.split("\n\n"))
prose = dict.fromkeys(paragraph for paragraph in paragraphs if len(paragraph) > 80 and paragraph[0].isalpha())
Path(sys.argv[1]).write_text("\n".join(prose) + "\n", encoding="utf-8")
