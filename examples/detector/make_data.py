"""Draw shapes on blotchy backgrounds, as a Pascal VOC folder.

python make_data.py FOLDER [IMAGES]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
stems = [f"{number:04}" for number in range(int(sys.argv[2]) if sys.argv[2:] else 150)]
for part in ("JPEGImages", "Annotations", "ImageSets/Main"):
    (folder / part).mkdir(parents=True, exist_ok=True)
for stem in stems:
    image = Image.fromarray(rng.integers(0, 140, (6, 8, 3), np.uint8)).resize((256, 192))
    objects = ""
    for shape in rng.choice(["ellipse", "rectangle"], rng.integers(1, 5)):
        (x0, y0), (width, height) = rng.integers(0, [190, 126]), rng.integers(24, 64, 2)
        x1, y1 = x0 + width, y0 + height
        getattr(ImageDraw.Draw(image), shape)([x0, y0, x1, y1], tuple(rng.integers(90, 256, 3)))
        box = f"<xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax>"
        objects += f"<object><name>{shape}</name><bndbox>{box}</bndbox></object>"
    image.save(folder / "JPEGImages" / f"{stem}.jpg")
    (folder / "Annotations" / f"{stem}.xml").write_text(f"<annotation>{objects}</annotation>\n")
(folder / "ImageSets/Main/trainval.txt").write_text("\n".join(stems) + "\n")
