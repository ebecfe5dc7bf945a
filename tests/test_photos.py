"""Photos as cameras and editors save them."""

import shutil
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

import teabench
from helpers import by_file, class_folder, load, picture, save, snapshot, write
from teabench import TeabenchError
from teabench.data.cache import archive
from teabench.data.images import Resize, read_photo
from teabench.data.notes import Note

T = Image.Transpose
STORED = {
    2: T.FLIP_LEFT_RIGHT,
    3: T.ROTATE_180,
    4: T.FLIP_TOP_BOTTOM,
    5: T.TRANSPOSE,
    6: T.ROTATE_90,
    7: T.TRANSVERSE,
    8: T.ROTATE_270,
}


def save_turned(path, upright, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return save(path, upright.transpose(STORED[orientation]), exif=exif.tobytes())


def gap(path, expected):
    pixels = read_photo(path, Resize(32, pad=False))[1].astype(int)
    return np.abs(pixels - np.array(expected.resize((32, 32), Image.Resampling.BILINEAR))).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_is_applied(tmp_path, orientation, suffix):
    upright = picture(0, (120, 80))
    path = save_turned(tmp_path / f"a.{suffix}", upright, orientation)
    photo, _ = read_photo(path, None)
    assert (photo.width, photo.height) == (120, 80)
    assert gap(path, upright) < 6


@pytest.mark.parametrize("stated", ["upright", "stored"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_follow_the_frame_that_the_label_file_states(tmp_path, orientation, stated):
    box, mask = (10, 20, 40, 30), Image.new("L", (120, 80))
    mask.paste(255, box)
    frame = mask.transpose(STORED[orientation]) if stated == "stored" else mask
    corners = "".join(f"<{t}>{v}</{t}>" for t, v in zip(("xmin", "ymin", "xmax", "ymax"), frame.getbbox(), strict=True))
    size = f"<size><width>{frame.width}</width><height>{frame.height}</height></size>"
    for number in range(3):
        save_turned(tmp_path / f"{number}.jpg", picture(number, (120, 80)), orientation)
        item = f"<object><name>bud</name><bndbox>{corners}</bndbox></object>"
        write(tmp_path / f"{number}.xml", f"<annotation>{size}{item}</annotation>")
    dataset = load(tmp_path, "bud")
    assert [record.boxes[0][:4] for record in dataset.records] == [box] * 3
    assert (Note.BOXES_TURNED in dataset.notes) == (stated == "stored")


def test_every_file_type_is_read_whatever_its_name_says(tmp_path):
    class_folder(tmp_path)
    names = ["a.JPG", "b.jpeg", "c.bmp", "d.tif", "e.webp", "f.HEIC"]
    for name in names:
        save(tmp_path / "red" / name)
    save(tmp_path / "red/really-png.jpg", format="PNG")
    assert {f"red/{name}" for name in [*names, "really-png.jpg"]} < set(by_file(load(tmp_path)))


def test_every_colour_mode_gives_the_same_picture(tmp_path):
    colour = picture(1)
    grey = colour.convert("L")
    assert gap(save(tmp_path / "grey.png", grey), grey.convert("RGB")) < 1
    palette = colour.quantize(256)
    assert gap(save(tmp_path / "palette.png", palette), palette.convert("RGB")) < 1
    assert gap(save(tmp_path / "cmyk.jpg", colour.convert("CMYK"), quality=95), colour) < 3
    for name in ("deep.png", "deep.tif"):
        assert gap(save(tmp_path / name, Image.fromarray(np.array(grey, np.uint16) * 257)), grey.convert("RGB")) < 1
    hidden, expected = colour.convert("RGBA"), colour.copy()
    hidden.paste((255, 0, 0, 0), (0, 0, 32, 48))
    expected.paste("white", (0, 0, 32, 48))
    assert gap(save(tmp_path / "alpha.png", hidden), expected) < 1


def test_all_unreadable_files_are_named_at_once_or_skipped(tmp_path):
    class_folder(tmp_path)
    whole = save(tmp_path / "red/half.jpg", picture(0, (900, 700))).read_bytes()
    (tmp_path / "red/half.jpg").write_bytes(whole[: len(whole) // 2])
    write(tmp_path / "blue/empty.png", "")
    write(tmp_path / "green/empty.png", "")
    with pytest.raises(TeabenchError, match=r"(?s)blue/empty.png.*green/empty.png.*red/half.jpg.*--skip-unreadable"):
        load(tmp_path)
    dataset = load(tmp_path, skip_unreadable=True)
    assert len(dataset.records) == 15
    assert dataset.notes[Note.UNREADABLE] == ["blue/empty.png", "green/empty.png", "red/half.jpg"]


def test_a_200_megapixel_photo_is_read(tmp_path):
    image = Image.new("L", (16320, 12240), 200)
    image.paste(20, (0, 0, 8160, 12240))
    photo, pixels = read_photo(save(tmp_path / "large.jpg", image), Resize(32, pad=False))
    assert (photo.width, photo.height) == (16320, 12240)
    assert pixels[16, [4, 28], 0].tolist() == pytest.approx([20, 200], abs=2)


@pytest.mark.parametrize("side", [18_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    data = bytearray(save(tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(TeabenchError, match="300 megapixels"):
        read_photo(tmp_path / "a.png", None)


def test_awkward_names_are_read_and_kept_apart(tmp_path):
    names = ["茶 叶 (1).jpg", "a.b.c [2].jpg", "same.jpg"]
    for label in ("赣石 83-4", "长林53"):
        for name in names:
            save(tmp_path / label / name)
    dataset = load(tmp_path)
    assert dataset.classes == ("赣石 83-4", "长林53")
    assert len({record.digest for record in dataset.records}) == 6


def test_clutter_is_ignored(tmp_path):
    expected = load(class_folder(tmp_path)).records
    for name in (".DS_Store", "red/._0.png", "__MACOSX/red/0.png", "red/Thumbs.db", "README.md", "notes/README.txt"):
        write(tmp_path / name, "not a photo")
    save(tmp_path / ".ipynb_checkpoints/0-checkpoint.png")
    save(tmp_path / "red/.ipynb_checkpoints/0-checkpoint.png")
    assert load(tmp_path).records == expected


def test_a_zip_and_a_wrapping_folder_equal_the_bare_folder(tmp_path):
    expected = teabench.list_data(class_folder(tmp_path / "wrapper/茶"), "cultivar")
    write(tmp_path / "wrapper/README.txt", "thanks for downloading")
    assert teabench.list_data(tmp_path / "wrapper", "cultivar") == expected
    for inside in ("wrapper", "wrapper/茶"):
        packed = shutil.make_archive(tmp_path / f"packed{len(inside)}", "zip", tmp_path / inside)
        assert teabench.list_data(packed, "cultivar") == expected


@pytest.mark.parametrize("member", ["../out.png", "a/../../out.png", "..\\out.png", "/out.png", "C:\\out.png"])
def test_no_archive_member_lands_outside_the_cache(tmp_path, empty_cache, member):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        packed.writestr(member, b"x")
    with pytest.raises(TeabenchError, match="outside the archive"):
        load(tmp_path / "a.zip")
    assert not list(tmp_path.rglob("*out.png"))


def test_an_archive_past_the_limit_or_damaged_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "RATIO_FROM", 10**6)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("a.png", bytes(10**7))
    with pytest.raises(TeabenchError, match="past the limit"):
        load(tmp_path / "a.zip")
    with pytest.raises(TeabenchError, match="not a folder or a zip"):
        load(write(tmp_path / "b.zip", "half a download"))


def test_names_in_a_zip_from_chinese_windows_need_the_encoding(tmp_path):
    packed = tmp_path / "a.zip"
    shutil.make_archive(tmp_path / "a", "zip", class_folder(tmp_path / "d", ("QQQQ", "other")))
    packed.write_bytes(packed.read_bytes().replace(b"QQQQ", "红茶".encode("gbk")))
    with pytest.raises(TeabenchError, match="--encoding"):
        load(packed)
    assert load(packed, encoding="gbk").classes == ("other", "红茶")


def test_the_dataset_is_never_written_to(tmp_path, monkeypatch):
    root = class_folder(tmp_path / "data")
    before = snapshot(root)
    monkeypatch.chdir(root)
    assert Image.open(teabench.check_data(".", "cultivar").sheet).width > 1000
    with pytest.raises(TeabenchError, match="never writes there"):
        teabench.run("cultivar", ".")
    with pytest.raises(TeabenchError, match="never writes there"):
        teabench.check_data(".", "cultivar", sheet="sheet.jpg")
    assert snapshot(root) == before
