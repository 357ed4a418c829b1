"""The score in what a training script prints or writes.

Only the last record of the output counts: a number, a dictionary, a line of names and numbers, or the table with
which a well-known trainer ends. An earlier line may be of an earlier epoch.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from enoughdata._errors import InputError, listing, remedy
from enoughdata._io.bytes import decode
from enoughdata._scores.metric import HELD_OUT, TRAINING, common_metric, is_held_out, score_names

Pairs = list[tuple[str, float]]

_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
_WRAPPER = r"(?:tensor|array|(?:np|numpy|jnp)\.\w+)\(\[?"
_VALUE = rf"""(?:{_WRAPPER})?["']?(?P<number>{_NUMBER})(?!\w|[.,/:]\d)["']?(?P<percent> ?%)?"""
_BARE = re.compile(rf"{_VALUE}(?:\]?(?:, \w+=.*)?\))?", re.I)
_BEFORE_A_VALUE = r"(?:\s*[:=]\s*|\s+(?:is |was )?)"
_VALUE_AHEAD = rf"""{_BEFORE_A_VALUE}(?:{_WRAPPER})?["']?{_NUMBER}(?!\w)"""
# What a name does not reach back past.
_BREAKS = (
    r"[,;|\t]|[.!](?=\s)|\s-+(?=\s)",
    r"\b\d+/\d+|\d\d:\d\d:[\d.]+|(?<![\w.])[\d.]+m?s\b",  # A count such as 3/10, the time of day, or a duration.
    r"\b(?:INFO|DEBUG|WARNING)\b(?::[\w.]+:)?",  # The start of a logger's line.
)
# Brackets before a value are a part of its name, as in "mAP (IoU=0.5): 0.8", whatever they hold.
_BRACKETS = rf"[(\[][^()\[\]]*[)\]](?={_VALUE_AHEAD})"
_PARTS = re.compile(rf"{_BEFORE_A_VALUE}{_VALUE}|{_BRACKETS}|(?P<break>{'|'.join(_BREAKS)})", re.I)
_COUNTER = re.compile(r"(?i)\b(epoch|step|iter|iteration|round|run|seed|size|n)$")
_SPLITS = "|".join((*TRAINING, *HELD_OUT))
_HEADING = re.compile(
    rf"\b({_SPLITS})(?=(?:'s| \d+)?(?: [a-z]\w*){{0,3}}\s*[:\])|]| (?:set |data |loss|acc|epoch))", re.I
)
_TRAILING_SPLIT = re.compile(rf" ?(?:\(|on (?:the )?)({_SPLITS})\b(?! ?[:=])", re.I)
_SIGNS_OF_A_STEP = re.compile(r"(?i)\b(epoch|step|iter|iteration|grad_norm|learning_rate|lr)\b")
# A bar of tqdm or Lightning, or a line of Keras, whose fit and evaluate print alike.
_PROGRESS = re.compile(r"\d%\||\d ?(it/s|s/it|[mu]?s/step)\b|\bv_num\b|\bloss: \S+ - | - loss: \S+$")
_LONGEST_LINE = 100_000
_LONGEST_PHRASES = 5000  # A longer line counts only as a dictionary.
_MOST_LINES = 2000
_MOST_KEYS_SHOWN = 40

MANIFEST = "manifest.csv"
SCORES = "scores.csv"
COLUMNS = ("run", "n", "seed", "train", "test", "score_file", "score", "have", "tested")


def read_score(output: str, metric: str | None, key: str | None = None) -> float:
    """The score in an output: a bare number, or else the one that ``key`` or the ``metric`` names."""
    lines = [line.rstrip()[-_LONGEST_LINE:] for line in output.splitlines() if line.strip()]
    lines = lines[-_MOST_LINES:] or [""]
    if bare := _BARE.fullmatch(lines[-1].strip()):
        return _value(bare)
    values = _numbered_apart(_last_record(lines))
    if key is not None:
        fits = _names_of_key(list(values), key)
    else:
        fits = score_names(values, metric)
        doubtful = _perhaps_of_training(list(values), lines[-1])
        if fits and doubtful.issuperset(fits):
            raise _doubt(fits)
    if len(fits) == 1:
        return values[fits[0]]
    raise _refusal(fits, list(values), key or metric, lines[-1])


def _names_of_key(names: list[str], key: str) -> list[str]:
    """The key itself. A count within it may differ from run to run, as in ``accuracy with 100 items``."""
    if key in names:
        return [key]
    count = re.compile(r" \d+ ")
    return [name for name in names if count.split(name) == count.split(key)]


def _perhaps_of_training(names: list[str], line: str) -> set[str]:
    """The names that do not say their data, in a record of how the training goes."""
    unsaid = [name for name in names if not is_held_out(name)]
    if _PROGRESS.search(line):
        return set(unsaid)
    losses = [name for name in score_names(unsaid, "loss") if common_metric(name)]
    if losses and _SIGNS_OF_A_STEP.search(" ".join([line, *names])):
        return {*losses, *score_names(unsaid, "accuracy")}
    return set()


def _doubt(fits: list[str]) -> InputError:
    advice = remedy(
        cli="Print the test score last or, if this is it, name it with --score-key.",
        python="Return the test score alone.",
    )
    return InputError(
        f"{listing(fits)} may be of the training data, as it stands in a progress line. {advice}"
    )


def _refusal(fits: list[str], names: list[str], wanted: str | None, line: str) -> InputError:
    if fits:
        advice = remedy(cli="Name it with --score-key.", python="Return that one alone.")
        return InputError(f"The score could be {listing(fits, most=_MOST_KEYS_SHOWN)}. {advice}")
    if names:
        advice = remedy(
            cli="Print the test score last, or name one of these with --score-key.",
            python="Return a number, or a dictionary with the metric's name.",
        )
        found = listing(names, most=_MOST_KEYS_SHOWN)
        return InputError(f"There is no score called {wanted!r} among {found}. {advice}")
    advice = remedy(
        cli="Print a number or JSON as the last line, or write it to the file {score}.",
        python="Return a number, or a dictionary with the metric's name.",
    )
    return InputError(f"There is no score in {line[-100:]!r}. {advice}")


def _last_record(lines: list[str]) -> Pairs:
    for read in (_dictionary, _detectron2_table, _ultralytics_table, _lightning_table, _trainer_block):
        if pairs := read(lines):
            return pairs
    return list(_pairs_in(lines[-1]))


def _value(found: re.Match[str]) -> float:
    number = float(found["number"])
    return number / 100 if found["percent"] else number


def _numbered_apart(pairs: Pairs) -> dict[str, float]:
    """The values by name. A name with two values gets a number each time, so that neither passes for the score."""
    names = [name for name, _ in pairs]
    repeated = {name for name, value in set(pairs) if value != pairs[names.index(name)][1] and value == value}
    values = {}
    for place, (name, value) in enumerate(pairs):
        if name in repeated:
            name = f"{name}#{names[: place + 1].count(name)}"
        values[name] = value
    return values


def _pairs_in(line: str) -> Iterator[tuple[str, float]]:
    """Each number with the whole phrase before it. A heading, as in ``train: loss 0.2``, holds until the next."""
    if len(line) > _LONGEST_PHRASES:
        return
    start = 0
    for found in _PARTS.finditer(line):
        if found["break"]:
            start = max(start, found.end())
        if not found["number"]:
            continue
        name = re.sub(r"""^\W+|["']$""", "", line[start : found.start()])
        if _continues_name(name, found):
            continue
        start = found.end()
        split = _last_heading(line[: found.start() + 1])
        if trailing := _TRAILING_SPLIT.match(line, found.end()):
            split = trailing[1]
            start = trailing.end()
        if not name:
            continue
        if split and not re.search(rf"(?i)(?<![a-z])({_SPLITS})(?![a-z])", name):
            name = f"{split} {name}"
        yield name, _value(found)


def _continues_name(name: str, found: re.Match[str]) -> bool:
    """Whether a number is a part of the name, as in ``mAP 50: 0.8``, ``mAP @ 0.5`` and ``top 5 accuracy``."""
    after = found.string[found.end("number") :]
    if name.endswith("@") or re.match(r"-\d|\s*[:=]\s*[\d.]", after):
        return True
    if re.search(r"\d$", name) and re.match(r":\d", found[0]):  # The 0.95 of "mAP@0.5:0.95 0.61".
        return re.match(_VALUE_AHEAD, after) is not None
    is_whole_word = re.fullmatch(r" \d+", found[0]) and re.match(r"[)\]:]? \w", after)
    return bool(name and is_whole_word and not _COUNTER.search(name))


def _last_heading(text: str) -> str:
    headings = _HEADING.findall(text)
    return headings[-1] if headings else ""


def _dictionary(lines: list[str]) -> Pairs:
    """The numbers of a last dictionary in JSON or Python, on one line or several, perhaps after a prefix."""
    if not lines[-1].endswith(("}", "]", ")")):
        return []
    depth = 0
    for start in reversed(range(len(lines))):
        depth += sum(map(lines[start].count, "}])")) - sum(map(lines[start].count, "{[("))
        if depth <= 0:
            break
    text = "\n".join(lines[start:])
    text = re.sub(r"<[\w .']+>", "None", text)  # Such as a tensor's grad_fn.
    for opening in list(re.finditer(r"\w*[Dd]ict\(|\[\s*\{|\{", text))[:3]:
        try:
            tree = ast.parse(text[opening.start() :], mode="eval")
            before = re.findall(rf"(?i)\b({_SPLITS})(?![a-z])(?:[ _]\w+)?\W*$", text[: opening.start()])
            is_training = bool(before) and before[-1].lower() in TRAINING
            return list(_numbers_in(tree.body, "train" if is_training else ""))
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
            continue
    return []


def _numbers_in(node: ast.expr, name: str) -> Iterator[tuple[str, float]]:
    """Nested keys are joined by dots. Calls, such as ``tensor(0.6)`` and ``OrderedDict(...)``, are looked into."""
    if entries := _entries(node):
        for key, value in entries:
            yield from _numbers_in(value, f"{name}.{key}" if name else key)
    elif isinstance(node, ast.Call) and node.args:
        yield from _numbers_in(node.args[-1], name)
    elif isinstance(node, ast.List | ast.Tuple) and len(node.elts) == 1:
        yield from _numbers_in(node.elts[0], name)
    elif isinstance(node, ast.List):
        for place, element in enumerate(node.elts):
            if isinstance(element, ast.Dict):
                yield from _numbers_in(element, f"{name}.{place}".lstrip("."))
    elif name:
        text = str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
        if number := _BARE.fullmatch(text.strip()):
            yield name, _value(number)


def _entries(node: ast.expr) -> list[tuple[str, ast.expr]]:
    """The entries of a dictionary, or of a list of pairs, as an ``OrderedDict`` prints itself up to Python 3.11."""
    pairs: Sequence[Sequence[ast.expr | None]] = []
    if isinstance(node, ast.Dict):
        pairs = list(zip(node.keys, node.values, strict=True))
    elif isinstance(node, ast.List):
        pairs = [pair.elts for pair in node.elts if isinstance(pair, ast.Tuple) and len(pair.elts) == 2]
    return [(str(key.value), value) for key, value in pairs if isinstance(key, ast.Constant) and value]


def _detectron2_table(lines: list[str]) -> Pairs:
    """Three lines a task, each after ``copypaste:``: its name, its metrics, and their values in percent."""
    cells: list[str] = []
    for line in reversed(lines):
        if "copypaste: " not in line:
            break
        cells.insert(0, line.partition("copypaste: ")[2])
    pairs = []
    for task, names, numbers in zip(cells[::3], cells[1::3], cells[2::3], strict=False):
        for name, number in zip(names.split(","), numbers.split(","), strict=False):
            if _BARE.fullmatch(number):
                pairs.append((f"{task.removeprefix('Task: ')}.{name}", float(number) / 100))
    return pairs


def _ultralytics_table(lines: list[str]) -> Pairs:
    """The row ``all`` of the last validation, if only Ultralytics' own closing lines follow its table."""
    closing = re.compile(r"Speed: .* per image|Results saved to |.*Learn more at https://docs\.ultralytics")
    end = len(lines)
    while end and closing.match(lines[end - 1]):
        end -= 1
    if end == len(lines):
        return []
    for row in reversed(range(1, end)):
        name, *numbers = lines[row].split()
        if name == "all" and all(map(_BARE.fullmatch, numbers)):
            names = _ultralytics_names(lines[row - 1])
            return list(zip(names, map(float, numbers), strict=True)) if len(names) == len(numbers) else []
    return []


def _ultralytics_names(header: str) -> list[str]:
    """The metrics of a header such as ``Class Images Instances Box(P R mAP50 mAP50-95): 100%``."""
    names = []
    shape = ""
    for word in header.partition(":")[0].split()[1:]:
        if "(" in word:
            shape, _, word = word.partition("(")
        word = word.rstrip(")")
        word = {"P": "precision", "R": "recall"}.get(word, word)
        names.append(f"{shape.lower()}.{word}" if shape else word)
    return names


def _lightning_table(lines: list[str]) -> Pairs:
    """Rows of a name and a number for each data loader, under ``Test metric`` or ``Validate metric``."""
    rule = re.compile(r"\s*[-+=|\u2500-\u257f]{10,}")
    if not rule.fullmatch(lines[-1]):
        return []
    pairs: Pairs = []
    for line in reversed(lines):
        if re.search(r"(?i)metric\W+DataLoader \d", line):
            return pairs[::-1]
        if rule.fullmatch(line):
            continue
        name, *cells = re.split(r"\s{2,}", re.sub(r"[|\u2500-\u257f]", "  ", line).strip())
        pairs += [(name, float(cell)) for cell in cells if re.fullmatch(_NUMBER, cell)]
    return []


def _trainer_block(lines: list[str]) -> Pairs:
    """Lines of ``name = value`` under ``***** eval metrics *****``, from the Hugging Face Trainer."""
    pairs: Pairs = []
    for line in reversed(lines):
        if heading := re.fullmatch(r"\*{5} (\w+) metrics \*{5}", line):
            prefix = "train_" if heading[1] == "train" else ""
            return [(prefix + name.removeprefix(prefix), value) for name, value in reversed(pairs)]
        if not re.fullmatch(r"\s+\S+\s+=\s.*", line):
            break
        pairs += _pairs_in(line)
    return []


def file_in(path: Path) -> Path:
    """The path itself, or for the folder of ``subsets`` or ``measure`` the file of its runs."""
    if not path.is_dir():
        return path
    for name in (SCORES, MANIFEST):
        if (path / name).is_file():
            return path / name
    raise InputError(f"{path} is a folder without a {MANIFEST} or a {SCORES}. Give the file of your scores.")


def with_score_files(
    scores: np.ndarray, files: np.ndarray, manifest: Path, metric: str | None, key: str | None
) -> np.ndarray:
    """The ``scores``, with each gap filled from its file if that exists. The folder may have been moved."""
    scores = scores.copy()
    for row in np.flatnonzero(np.isnan(scores)):
        given = Path(str(files[row]))
        # What lies at the old place of a folder that was moved may be of other subsets.
        is_ours = given.parts[-3:-2] == ("runs",) and given.name == "score"
        file = manifest.parent.joinpath(*given.parts[-3:]) if is_ours else manifest.parent / given
        if file.is_file():
            text = decode(file.read_bytes()).strip()
            try:
                scores[row] = read_score(text, metric, key) if text else np.nan
            except InputError as error:
                raise InputError(f"In {file}: {error}") from None
    return np.where(np.isinf(scores), np.nan, scores)
