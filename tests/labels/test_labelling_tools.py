"""What counts as a label in a labelling tool's export, and the way back into Label Studio."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from requests_for import read_request

from enoughdata._data.dataset import Roles
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import FileRequest
from enoughdata._errors import InputError

PETS = ["cat", "dog"] * 12
TEXTS = [f"this {pet} is number {row} of all the pets here" for row, pet in enumerate(PETS + PETS[:8])]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pick(run_cli):
    def tasks(line):
        status, _, error = run_cli("pick", *line.split(), "--n", 4, "--out", "batch.json", "--jobs", 1)
        assert status == 0, error
        return json.loads(Path("batch.json").read_text())

    return tasks


def read(name, target=None):
    request = FileRequest(Path(name), Roles(target), AuditOptions())
    return read_request(request)


def write(name, records):
    if name.endswith(".json"):
        Path(name).write_text(json.dumps(records))
    elif name.endswith(".jsonl"):
        Path(name).write_text("\n".join(map(json.dumps, records)))
    else:
        cells = [
            {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in r.items()} for r in records
        ]
        pd.DataFrame(cells, dtype=object).sort_index(axis=1).to_csv(name, index=False)
    return name


def result(value, name="pet"):
    return {"from_name": name, "to_name": "shown", "type": next(iter(value)), "value": value}


def tasks_of(data, values, name="pet"):
    """The tasks past the last of the values wait for an annotation."""
    tasks = [{"id": row, "data": one, "annotations": []} for row, one in enumerate(data)]
    for task, value in zip(tasks, values, strict=False):
        task["annotations"].append({"id": 100 + task["id"], "result": [result(value, name)]})
    return tasks


def flat(tasks):
    """As JSON-MIN: the data, the id, the answers, which hide data of their names, and the bookkeeping."""
    rows = []
    for task in tasks:
        (annotation,) = task["annotations"] or [{"result": []}]
        row = task["data"] | {"id": task["id"]}
        for one in annotation["result"]:
            choices = one["value"].get("choices")
            row[one["from_name"]] = (
                [one["value"]] if not choices else one["value"] if choices[1:] else choices[0]
            )
        row |= {"annotator": 1, "annotation_id": annotation.get("id"), "lead_time": task["id"] / 2}
        rows.append(row | {key: annotation[key] for key in annotation.keys() - {"id", "result"}})
    return rows


def export(form, tasks):
    return write(form, tasks if form.startswith("full") else flat(tasks))


def choices(labels):
    return [{"choices": [label]} for label in labels]


FORMS = ["full.json", "full.jsonl", "min.json", "flat.csv"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("control", "guess"), [("label", "label"), ("pet", "pet"), ("pet", "label")])
def test_an_imported_guess_is_neither_label_nor_input(form, control, guess):
    data = [{"text": text, guess: "cat"} for text in TEXTS]
    dataset = read(export(form, tasks_of(data, choices(PETS), control)))
    assert (dataset.train.y.tolist(), dataset.train.X, len(dataset.unlabelled)) == (PETS, TEXTS[:24], 8)


@pytest.mark.parametrize("form", FORMS)
def test_a_guess_is_refused_as_the_target(form):
    data = [{"text": text, "label": "cat"} for text in TEXTS]
    with pytest.raises(InputError, match=r"holds imported guesses.*'pet'"):
        read(export(form, tasks_of(data, choices(PETS))), "label")


@pytest.mark.parametrize("form", FORMS)
def test_only_the_data_are_inputs(form):
    data = [
        {"age": row, "history": f"kind {row % 3}", "prediction": "dog", "score": row / 40}
        for row in range(32)
    ]
    tasks = tasks_of(data, choices(PETS))
    for task, pet in zip(tasks, PETS, strict=False):
        task["annotations"][0]["result"].append(result({"choices": [f"looks like a {pet}"]}, "why"))
        task["annotations"][0] |= {"reviews": [{"accepted": True}], "agreement": 100}
    assert list(read(export(form, tasks), "pet").train.frame) == ["age", "history"]


@pytest.mark.parametrize("form", FORMS)
def test_skipped_and_rejected_annotations_are_no_labels(form):
    tasks = tasks_of([{"text": text} for text in TEXTS], choices(PETS))
    fates = [
        {"was_cancelled": True},
        {"last_action": "rejected"},
        {"reviews": [{"accepted": False}]},
        {"history": [{"action": "rejected", "created_at": "2"}, {"action": "submitted", "created_at": "1"}]},
        {"reviews": [{"accepted": False}], "last_action": "fixed_and_accepted"},
    ]
    for task, fate in zip(tasks, fates, strict=False):
        task["annotations"][0] |= fate
    tasks[30]["drafts"] = tasks[31]["predictions"] = [{"result": [result({"choices": ["cat"]})]}]
    dataset = read(export(form, tasks))
    assert (dataset.train.X, dataset.train.y.tolist()) == (TEXTS[4:24], PETS[4:])


@pytest.mark.parametrize("form", FORMS)
def test_a_rating_is_its_number(form):
    stars = [1 + row % 5 for row in range(24)]
    tasks = tasks_of([{"text": text} for text in TEXTS], [{"rating": number} for number in stars])
    assert read(export(form, tasks)).train.y.tolist() == stars


@pytest.mark.parametrize("form", FORMS)
def test_one_task_with_several_choices_makes_lists_of_all(form):
    values = [{"choices": ["dog", "cat"]}, *choices(PETS[1:])]
    dataset = read(export(form, tasks_of([{"text": text} for text in TEXTS], values)))
    assert (dataset.label_names, dataset.train.y[:2].tolist()) == (("cat", "dog"), [[1, 1], [0, 1]])


def prodigy(answers, **columns):
    return [
        {"text": text, "_input_hash": row, "_task_hash": -row, "score": row / 40, "answer": answer}
        | {name: values[row] for name, values in columns.items()}
        for row, (text, answer) in enumerate(zip(TEXTS, answers, strict=False))
    ]


@pytest.mark.parametrize("columns", [{"label": PETS}, {"accept": [[pet] for pet in PETS], "options": PETS}])
def test_only_what_prodigy_accepted_is_a_label(columns):
    dataset = read(write("export.jsonl", prodigy(["accept"] * 20 + ["reject", "ignore"] * 2, **columns)))
    assert (dataset.train.X, dataset.train.y.tolist(), len(dataset.unlabelled)) == (TEXTS[:20], PETS[:20], 4)


def test_rejecting_prodigys_only_label_is_the_other_class():
    write("export.jsonl", prodigy(["accept", "reject"] * 10 + ["ignore"], label=["cat"] * 21))
    assert read("export.jsonl").train.y.tolist() == ["cat", "not cat"] * 10


def test_labels_that_prodigy_accepted_for_one_text_are_all_its_labels():
    lines = prodigy(["accept"] * 24, label=PETS)
    dataset = read(write("export.jsonl", [*lines, lines[0] | {"label": "dog"}]))
    assert (dataset.label_names, dataset.train.y[:2].tolist()) == (("cat", "dog"), [[1, 1], [0, 1]])


@pytest.mark.parametrize("form", ["nested.json", "flat.jsonl", "first.jsonl"])
def test_only_what_argilla_got_submitted_is_a_label(form):
    records = []
    for row, (text, pet) in enumerate(zip(TEXTS, PETS, strict=False)):
        is_done = row < 20
        own = {"id": f"r{row}", "_server_id": f"s{row}", "status": "completed" if is_done else "pending"}
        forms = {
            "nested.json": own
            | {
                "fields": {"text": text},
                "responses": {"pet": [{"value": pet, "user_id": "u"}]},
                "suggestions": {"pet": {"value": "cat"}},
            },
            "flat.jsonl": own
            | {
                "text": text,
                "pet.responses": ["cat", pet],
                "pet.responses.status": ["discarded", "submitted" if is_done else "draft"],
                "pet.suggestion": "cat",
                "pet.suggestion.score": row / 30,
            },
            "first.jsonl": {
                "text": text,
                "prediction": [{"label": "cat"}],
                "annotation": pet,
                "annotation_agent": "u",
                "status": "Validated" if is_done else "Discarded",
            },
        }
        records.append(forms[form])
    dataset = read(write(form, records))
    assert (dataset.train.X, dataset.train.y.tolist(), len(dataset.unlabelled)) == (TEXTS[:20], PETS[:20], 4)


def test_what_nobody_opened_in_doccano_is_unlabelled_also_among_several_labels():
    labels = [["cat", "dog"], ["cat"], ["dog"], []] * 8
    lines = [{"id": row, "text": TEXTS[row], "label": labels[row], "Comments": []} for row in range(32)]
    dataset = read(write("export.jsonl", lines))
    assert (len(dataset.train), len(dataset.unlabelled)) == (24, 8)


def photo(name, row):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(row).normal(90 + 60 * (row % 2), 20, (12, 12, 3))
    Image.fromarray(pixels.clip(0, 255).astype("uint8")).save(name, "PNG")


@pytest.mark.parametrize("given", ["export", "export/annotations.xml"])
def test_cvats_frames_are_found_and_its_guesses_are_no_labels(given):
    images = ""
    for row, pet in enumerate(PETS):
        photo(f"export/images/frame_{row:06}.PNG", row)
        tag = f'<tag label="{pet}" source="{"manual" if row < 20 else "auto"}"/>'
        images += f'<image id="{row}" name="frame_{row:06}">{tag}</image>'
    Path("export/annotations.xml").write_text(f"<annotations>{images}</annotations>")
    assert read(given).train.y.tolist() == PETS[:20]
    Path("export/annotations.xml").write_text('<annotations><track id="0" label="cat"/></annotations>')
    with pytest.raises(InputError, match="CVAT for video"):
        read(given)


@pytest.mark.parametrize("form", FORMS)
def test_a_waiting_task_goes_back_with_its_data_and_nothing_else(pick, form):
    data = [{"review": text, "about": {"shop": [row]}} for row, text in enumerate(TEXTS)]
    batch = pick(f"{export(form, tasks_of(data, choices(PETS)))} --text review --model tfidf")
    for task in batch:
        guess = task["data"].pop("enoughdata_guess")
        del task["data"]["enoughdata_reason"]
        assert task["data"] in data[24:]
        # A flat export does not name the tag that is labelled, and a wrong name would stop the import.
        expected = [[result({"choices": [guess]})]] if form.startswith("full") else []
        assert [prediction["result"] for prediction in task.get("predictions", [])] == expected


@pytest.mark.parametrize(
    ("values", "flags"),
    [
        ([{"choices": ["01"]}, {"choices": ["02"]}], ""),
        ([{"choices": ["True"]}, {"choices": ["False"]}], ""),
        ([{"taxonomy": [["pet", "a/b"]]}, {"taxonomy": [["pet", "dog"]]}], ""),
        ([{"rating": 1}, {"rating": 5}], "--task regression"),
        ([{"number": 0.5}, {"number": 7}], "--task regression"),
        ([{"choices": ["cat", "small"]}, {"choices": ["dog"]}], ""),
    ],
)
def test_a_new_pool_gets_the_projects_keys_and_values_that_it_takes(pick, values, flags):
    write("full.json", tasks_of([{"review": text, "shop": "a"} for text in TEXTS[:24]], values * 12))
    write("new.csv", [{"Review": text} for text in TEXTS[24:]])
    for task in pick(f"full.json --pool new.csv --text review --model tfidf {flags}"):
        assert list(task["data"])[:2] == ["review", "shop"]
        assert task["predictions"][0]["result"] == [result(values["dog" in task["data"]["review"]])]


def test_a_new_pool_needs_no_ids_where_tasks_were_annotated_twice(pick):
    rows = flat(tasks_of([{"text": text} for text in TEXTS[:24]], choices(PETS)))
    write("flat.csv", [*rows, rows[0] | {"annotation_id": 1}])
    write("new.csv", [{"text": text, "shop": "a"} for text in TEXTS[24:]])
    assert {task["data"]["text"] for task in pick("flat.csv --pool new.csv --model tfidf")} < set(TEXTS[24:])


def test_the_history_of_a_flat_export_names_the_tags(pick):
    tasks = tasks_of([{"text": text} for text in TEXTS], choices(PETS))
    for task in tasks[:24]:
        task["annotations"][0]["history"] = [{"result": task["annotations"][0]["result"]}]
    task = pick(f"{export('flat.csv', tasks)} --model tfidf")[0]
    assert task["predictions"][0]["result"] == [result({"choices": [task["data"]["enoughdata_guess"]]})]


@pytest.mark.parametrize(
    ("known", "new"),
    [
        ("/data/local-files/?d=my%20farm/photos/{}.png", "/data/local-files/?d=my%20farm/new%20ones/"),
        ("s3://bucket/farm/photos/{}.png", "s3://bucket/farm/new ones/"),
        ("/data/upload/3/0a1b2c3d-{}.png", "data:image/png;base64,"),
    ],
)
def test_images_keep_or_get_the_projects_addresses(pick, known, new):
    for row in range(32):
        photo(f"photos/{row}.png", row)
        photo(f"new ones/n{row}.png", 50 + row)
    data = [{"photo": known.format(row)} for row in range(32)]
    write("full.json", tasks_of(data, choices(PETS)))
    write("new.csv", [{"file": f"new ones/n{row}.png"} for row in range(8)])

    assert all({"photo": task["data"]["photo"]} in data[24:] for task in pick("full.json --model linear"))
    Path("batch.json").unlink()
    assert all(
        task["data"]["photo"].startswith(new) for task in pick("full.json --pool new.csv --model linear")
    )
