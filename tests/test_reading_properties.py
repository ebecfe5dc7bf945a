"""What holds for any dataset in any format, on seeded random ones."""

import random
import re

import openpyxl
import pytest

import scenes
from helpers import load, save, write
from teabench import TeabenchError
from teabench.data.names import stem
from teabench.data.notes import LEAVES_OUT, Note

ROUNDS = 25
each_format = pytest.mark.parametrize(
    "writer", scenes.WRITERS, ids=lambda writer: " ".join([writer[0].__name__, *writer[1:]])
)


def written(root, writer, seed):
    scene = scenes.random_scene(seed)
    writer[0](root, scene, *writer[1:])
    return scene


@each_format
def test_one_random_dataset_reads_back_the_same_in_every_format(tmp_path, writer):
    for seed in range(3):
        scene = written(tmp_path / str(seed), writer, seed)
        dataset = load(tmp_path / str(seed), "bud")
        found = {
            stem(r.file): ((r.width, r.height), sorted((b.label, *b[:4]) for b in r.boxes)) for r in dataset.records
        }
        assert found == scene
        assert not dataset.notes.keys() & set(LEAVES_OUT)


JUNK = ["", "nan", "NaN", "Infinity", "-1", "1e999", "null", "[]", "{}", '"', "<", ",", "\n", "\0", "茶", "9" * 400]


def damaged(data, rng):
    text = data.decode(errors="replace")
    tokens = list(re.finditer(r'-?[\d.]+|"[^"]*"|\[[^\[\]]*\]|\{[^{}]*\}|<[^>]*>|\w+', text))
    at = rng.randrange(len(data) + 1)
    kind = rng.randrange(6) if tokens else 0
    if kind < 2:
        return data[:at] + (rng.randbytes(2) + data[at + 2 :] if kind else b"")
    token = rng.choice(tokens)
    other = rng.choice(tokens)[0] if kind == 2 else rng.choice(JUNK)
    return (text[: token.start()] + other + text[token.end() :]).encode()


def survive_damage(root, suite, rng, rounds, capsys):
    """The number of refusals. A reader that fails in any other way is left out with a warning."""
    refused, files = 0, sorted(path for path in root.rglob("*.*") if path.suffix != ".png")
    for _ in range(rounds):
        path = rng.choice(files)
        whole = path.read_bytes()
        path.write_bytes(damaged(whole, rng))
        try:
            for record in load(root, suite).records:
                assert all(0 <= b.x1 < b.x2 <= record.width and 0 <= b.y1 < b.y2 <= record.height for b in record.boxes)
        except TeabenchError:
            refused += 1
        assert "failed" not in capsys.readouterr().err, path.read_bytes()
        path.write_bytes(whole)
    return refused


@each_format
def test_damaged_label_files_never_give_a_traceback(tmp_path, writer, capsys):
    written(tmp_path, writer, 0)
    assert survive_damage(tmp_path, "bud", random.Random(str(writer[1:])), ROUNDS, capsys) > 0


@pytest.mark.parametrize("kind", ["csv", "one-hot", "xlsx"])
def test_damaged_tables_and_lists_never_give_a_traceback(tmp_path, kind, capsys):
    rows = [["file", "label", "group"], *([f"{n}.png", "ab"[n % 2], f"g{n}"] for n in range(6))]
    if kind == "one-hot":
        rows = [["filename", "a", "b"], *([f"{n}.png", str(n % 2), str(1 - n % 2)] for n in range(6))]
    for row in rows[1:]:
        save(tmp_path / row[0])
    if kind == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / "labels.xlsx")
    else:
        write(tmp_path / "labels.csv", "\n".join(map(",".join, rows)))
    write(tmp_path / "lists/test.csv", "file\n0.png\n1.png\n")
    assert survive_damage(tmp_path, "cultivar", random.Random(kind), 2 * ROUNDS, capsys) > 0


STRAYS = {
    "masks/{}.png": None,
    "drawn/{}.gif": None,
    "later/new.jpg": None,
    "images/forgotten.jpg": None,
    "images/shot.dng": "raw",
    "labels/gone.txt": "0 .5 .5 .1 .1",
    "Annotations/gone.xml": "<annotation/>",
    "weather.csv": "date,rain\n1,2",
    "settings.json": "[1]",
    "more.zip": "",
    "old/test.txt": "{}.png",
    "old/trainval.txt": "{}.png",
    "ImageSets/Main/test.txt": "{}",
}


@each_format
def test_every_file_is_either_used_or_counted_with_a_reason(tmp_path, writer):
    rng = random.Random(repr((writer[0].__name__, writer[1:])))
    scene = written(tmp_path, writer, 1)
    own = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")}
    strays = set()
    for pattern, text in rng.sample(sorted(STRAYS.items()), 8):
        name = rng.choice(sorted(scene))
        path = tmp_path / pattern.format(name)
        if text is None:
            save(path)
        else:
            write(path, text.format(name))
        strays.add(pattern.format(name))
    dataset = load(tmp_path, "bud")
    used = dataset.notes.used | {record.file for record in dataset.records}
    counted = [file for note in LEAVES_OUT for file in dataset.notes.get(note, ())]
    assert sorted([*used, *counted]) == sorted(own | strays)
    assert own <= used
    assert used - own <= {"images/forgotten.jpg", "old/test.txt", "ImageSets/Main/test.txt"}
    assert ("images/forgotten.jpg" in used) == (Note.NO_LABEL_FILE in dataset.notes)
