"""Pascal VOC: ``JPEGImages``, an XML file or a mask for each image, and lists of splits in ``ImageSets``."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from enoughdata._errors import InputError, listing
from enoughdata._io.bytes import decode
from enoughdata._io.class_folders import split_named
from enoughdata._io.folders import list_loose
from enoughdata._io.formats.detection import (
    XML_DAMAGE,
    Annotation,
    Files,
    canvas,
    coordinates,
    link_all,
    named_after,
)
from enoughdata._io.limits import Limits

_IMAGES = "JPEGImages"
_BOXES = "Annotations"
_MASKS = "SegmentationClass"
_LISTS = "ImageSets"
_TASK_FOLDERS = {"Main": _BOXES, "Segmentation": _MASKS}
_USUAL_LISTS = ("train", "val", "trainval", "test")
_SPLIT_ENDING = re.compile(r"(?i)(^|_)(trainval|train|validation|valid|val|test)$")
# To edges that count from 0, from the first and the last pixel inside the box, counted from 1.
_FROM_ONE = np.array([-1, -1, 0, 0])


def read_boxes(files: Files, stems: Collection[str], limits: Limits) -> Iterator[Annotation]:
    """Read the boxes in one XML file an image, named after it, with ``.xml`` or without any suffix."""
    for image, member in named_after(files, stems, r"\.xml|"):
        content = member.read_bytes()
        if b"<annotation" not in content.replace(b"\0", b"") and content.strip():
            continue
        try:
            root = ElementTree.fromstring(content)
            size = canvas(root.findtext("size/width"), root.findtext("size/height"))
            yield Annotation(image, list(map(_corners, root.iterfind("object/bndbox"))), size)
        except XML_DAMAGE:
            yield Annotation(image, None)


def _corners(box: ElementTree.Element) -> np.ndarray:
    return coordinates([box.findtext(tag, "") for tag in ("xmin", "ymin", "xmax", "ymax")]) + _FROM_ONE


def find_root(folder: Path) -> Path | None:
    """The folder itself if it has VOC's layout, or the one within it, such as torchvision's ``VOCdevkit/VOC2012``."""
    if _has_layout(folder):
        return folder
    within = sorted(filter(_has_layout, [*folder.glob("VOC*"), *folder.glob("VOCdevkit/*")]))
    if len(within) > 1:
        raise InputError(f"{folder} holds {listing(root.name for root in within)}. Give one of them.")
    return within[0] if within else None


def _has_layout(folder: Path) -> bool:
    return (folder / _IMAGES).is_dir() and ((folder / _BOXES).is_dir() or (folder / _MASKS).is_dir())


class Voc:
    """A VOC folder as a data set: the images that have an annotation, or with ``needs_masks`` a mask.

    Attributes
    ----------
    stems, files
        Each image's name in the lists, and all of its files, of which the first is the image.
    unlabelled
        The number of images that were left out.
    """

    def __init__(self, root: Path, limits: Limits, *, needs_masks: bool = False) -> None:
        self.root = root
        names = list_loose(root, limits)
        self._whole = [name for name in names if "/" not in name]
        files: dict[str, list[str]] = defaultdict(list)
        self._stems_in: dict[str, set[str]] = defaultdict(set)
        for name in sorted(names, key=lambda name: not name.startswith(f"{_IMAGES}/")):
            folder, _, rest = name.partition("/")
            if rest and folder != _LISTS:
                stem = rest.rpartition(".")[0]
                files[stem].append(name)
                self._stems_in[folder].add(stem)
        masked = self._stems_in[_MASKS] | self._stems_in[f"{_MASKS}Aug"]
        if masked and (needs_masks or not self._stems_in[_BOXES]):
            self._task = "Segmentation"
            labelled = masked
        else:
            self._task = "Main"
            labelled = masked | self._stems_in[_BOXES]
        self.stems = sorted(self._stems_in[_IMAGES] & labelled)
        self.files = [
            sorted(files[stem], key=lambda name: not name.startswith(_IMAGES)) for stem in self.stems
        ]
        self.has_mask = np.array([stem in masked for stem in self.stems], bool)
        self.unlabelled = len(self._stems_in[_IMAGES]) - len(self.stems)
        list_names = [name for name in names if name.startswith(f"{_LISTS}/") and name.endswith(".txt")]
        self._lists = {name: self._read_list(name) for name in list_names}

    def _read_list(self, name: str) -> dict[str, list[str]]:
        """The lines by their image. In the lists of a class, of actions and of layouts, numbers follow its name."""
        lines = defaultdict(list)
        for line in decode((self.root / name).read_bytes()).splitlines():
            if line := line.strip():
                stem = line if line in self._stems_in[_IMAGES] else line.split()[0]
                lines[stem].append(line)
        return lines

    def classes(self, row: int) -> list[str]:
        """The classes of an image's objects."""
        file = self.root / _BOXES / f"{self.stems[row]}.xml"
        if not file.is_file():
            return []
        try:
            return [name.text or "" for name in ElementTree.parse(file).iterfind("object/name")]
        except XML_DAMAGE as error:
            raise InputError(f"{file} is damaged ({error}). Mend or remove it.") from None

    def held_out(self) -> np.ndarray | None:
        """The rows in the task's test list, or else in its validation list."""
        names = sorted(self._lists, key=lambda name: Path(name).parent.name != self._task)
        plain = [name for name in names if _SPLIT_ENDING.fullmatch(Path(name).stem)]
        for task in dict.fromkeys(Path(name).parent for name in plain):
            for split in ("test", "validation"):
                own = [name for name in plain if Path(name).parent == task and _split_of(name) == split]
                rows = np.flatnonzero([any(stem in self._lists[name] for name in own) for stem in self.stems])
                if 0 < len(rows) < len(self.stems):
                    return rows
        return None

    def write_subset(self, trained: Sequence[int], tested: Sequence[int], place: Path) -> None:
        """Write a folder of links, whose lists name only images that their task can use.

        Lists for validation and testing name the ``tested``, and all others the ``trained``.
        """
        rows = dict.fromkeys([*trained, *tested])
        names = [*self._whole, *(name for row in rows for name in self.files[row])]
        link_all({name: self.root / name for name in names}, place)
        for name, lines in self._possible_lines().items():
            listed = tested if _split_of(name) in ("validation", "test") else trained
            text = "".join(f"{line}\n" for row in listed for line in lines.get(self.stems[row], ()))
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_text(text, "utf-8")

    def _possible_lines(self) -> dict[str, dict[str, list[str]]]:
        """For each list, the lines of all images that it could name: those of ``cat_val`` fit in ``cat_train``."""
        families: dict[tuple[Path, str], dict[str, list[str]]] = defaultdict(dict)
        names = list(self._lists)
        for name, lines in self._lists.items():
            families[_family_of(name)].update(lines)
        for task, folder in _TASK_FOLDERS.items():
            if stems := self._stems_in[folder]:
                names += [f"{_LISTS}/{task}/{split}.txt" for split in _USUAL_LISTS]
                listed = families[Path(_LISTS, task), ""]
                families[Path(_LISTS, task), ""] = {stem: listed.get(stem, [stem]) for stem in stems}
        # Where the file system ignores case, CVAT's Train.txt and train.txt are one file, with the same lines.
        return {name: families[_family_of(name)] for name in names}


def _family_of(name: str) -> tuple[Path, str]:
    """What the lists of one class and one task have in common."""
    return Path(name).parent, _SPLIT_ENDING.sub("", Path(name).stem)


def _split_of(name: str) -> str | None:
    """A list's split. It goes by the end of the name, since one of VOC's classes is the train."""
    ending = _SPLIT_ENDING.search(Path(name).stem)
    return split_named(ending[2] if ending else Path(name).stem)
