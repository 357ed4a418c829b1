"""Train a small detector on one Pascal VOC folder, and print its mAP at an IoU of 0.5 on another.

    python train.py TRAIN TEST SEED

The network marks each object's centre on a coarse grid, and gives its box there. It knows nothing of enoughdata.
"""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

WIDTH, HEIGHT, STRIDE = 128, 96, 4
GRID = np.array([WIDTH, HEIGHT]) // STRIDE
BATCH, MOST_FOUND = 8, 60


def read(folder):
    """The images, and for each its objects as (class, x0, y0, x1, y1), in cells of the grid."""
    images, objects = [], []
    for stem in (folder / "ImageSets/Main/trainval.txt").read_text().split():
        image = Image.open(folder / "JPEGImages" / f"{stem}.jpg")
        scale = np.tile(GRID / image.size, 2)
        image.draft("RGB", (WIDTH, HEIGHT))
        images.append(np.array(image.convert("RGB").resize((WIDTH, HEIGHT))))
        objects.append([])
        for one in ElementTree.parse(folder / "Annotations" / f"{stem}.xml").iterfind("object"):
            box = scale * [float(one.findtext(f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")]
            if (box[2:] > box[:2]).all():
                objects[-1].append((one.findtext("name"), *box))
    return torch.tensor(np.stack(images)).permute(0, 3, 1, 2) / 255 - 0.5, objects


def targets(objects, classes):
    """A bump at each centre in its class's map; and in that cell, the centre's offset and the log of the size."""
    heat, boxes = np.zeros((len(classes), *GRID[::-1])), np.zeros((4, *GRID[::-1]))
    rows, columns = np.indices(GRID[::-1])
    for name, *box in objects:
        size, centre = np.subtract(box[2:], box[:2]), np.add(box[2:], box[:2]) / 2
        x, y = np.minimum(centre.astype(int), GRID - 1)
        bump = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / max(size.prod() / 18, 0.5))
        heat[classes.index(name)] = np.maximum(heat[classes.index(name)], bump)
        boxes[:, y, x] = [*(centre - [x, y]), *np.log(size)]
    return np.concatenate([heat, boxes])


def train(images, objects, classes):
    def block(before, after, stride=1, gap=1):
        return nn.Conv2d(before, after, 3, stride, gap, gap), nn.BatchNorm2d(after), nn.ReLU()

    layers = [
        *block(3, 16, 2),
        *block(16, 32, 2),
        *block(32, 32),
        *block(32, 32, gap=2),
        *block(32, 32, gap=2),
    ]
    net = nn.Sequential(*layers, nn.Conv2d(32, len(classes) + 4, 1))
    net[-1].bias.data[:-4] = -3
    wanted = torch.tensor(np.stack([targets(own, classes) for own in objects]), dtype=torch.float32)
    # Small sets need many epochs and large ones many steps. Either alone would bend the curve.
    steps = 150 + 2 * len(images)
    optimiser = torch.optim.AdamW(net.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for batch in torch.randint(len(images), (steps, BATCH)):
        output, heat, boxes = net(images[batch]), wanted[batch, :-4], wanted[batch, -4:]
        chance, centres = output[:, :-4].sigmoid().clamp(1e-4, 1 - 1e-4), heat == 1
        focal = torch.where(
            centres, (1 - chance) ** 2 * chance.log(), (1 - heat) ** 4 * chance**2 * (1 - chance).log()
        )
        misfit = (output[:, -4:] - boxes).abs().sum(1)[centres.any(1)]
        optimiser.zero_grad()
        ((misfit.sum() - focal.sum()) / centres.sum().clamp(1)).backward()
        optimiser.step()
        schedule.step()
    return net.eval()


@torch.no_grad()
def detect(net, images, classes):
    """(confidence, image, class, box) at the highest peaks of each image."""
    for image, output in enumerate(net(images)):
        heat = output[:-4].sigmoid()
        confidences, places = (
            (heat * (heat == functional.max_pool2d(heat, 3, 1, 1))).flatten().topk(MOST_FOUND)
        )
        for confidence, kind, y, x in zip(
            confidences, *np.unravel_index(places.numpy(), heat.shape), strict=True
        ):
            centre, size = output[-4:-2, y, x].numpy() + np.array([x, y]), output[-2:, y, x].exp().numpy()
            yield confidence.item(), image, classes[kind], np.r_[centre - size / 2, centre + size / 2]


def iou(one, other):
    shared = (np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2])).clip(0).prod()
    return shared / (np.subtract(one[2:], one[:2]).prod() + np.subtract(other[2:], other[:2]).prod() - shared)


def average_precision(found, objects, name):
    """As in Pascal VOC: each true box counts once, and the precision is made to fall with the recall."""
    truth = [[box for kind, *box in own if kind == name] for own in objects]
    matched, hits = set(), []
    for _, image, _, box in sorted((one for one in found if one[2] == name), key=lambda one: -one[0]):
        overlap, best = max(((iou(box, true), k) for k, true in enumerate(truth[image])), default=(0, 0))
        hits.append(overlap >= 0.5 and (image, best) not in matched)
        if hits[-1]:
            matched.add((image, best))
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1] @ hits / sum(map(len, truth)))


def names_in(objects):
    return sorted({one[0] for own in objects for one in own})


if __name__ == "__main__":
    torch.manual_seed(int(sys.argv[3]))
    (images, objects), (test_images, test_objects) = read(Path(sys.argv[1])), read(Path(sys.argv[2]))
    classes = names_in(objects)
    found = list(detect(train(images, objects, classes), test_images, classes))
    by_class = {name: average_precision(found, test_objects, name) for name in names_in(test_objects)}
    print(json.dumps({"mAP": np.mean(list(by_class.values())), "AP": by_class}))
