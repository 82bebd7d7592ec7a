"""Each labelling tool's files, as people really have them."""

import json
import struct

import cv2
import numpy as np
import pytest

from codebook.errors import InputError
from codebook.labels.dataset import load
from codebook.labels.mot import read_mot
from codebook.labels.reading import read_dataset

IMAGE = np.zeros((100, 200, 3), np.uint8)
IMAGE[10:50, 20:80] = 255
BOX = [20, 10, 60, 40]
VOC_BOX = "<name>Kuh</name><bndbox><xmin>20</xmin><ymin>10</ymin><xmax>80</xmax><ymax>50.0</ymax></bndbox>"


def coco(name="a.jpg", box=BOX, size=(200, 100), **extra):
    images = [{"id": 7, "file_name": name, "width": size[0], "height": size[1]}]
    boxes = [{"image_id": 7, "category_id": 3, "bbox": box} | extra]
    return json.dumps(
        {"images": images, "annotations": boxes, "categories": [{"id": 3, "name": "Kuh"}, {"id": 4, "name": "none"}]}
    )


def labelme(kind, points):
    shapes = [{"label": "Kuh", "points": points, "shape_type": kind}]
    return json.dumps({"imagePath": "..\\images\\a.jpg", "imageWidth": 200, "imageHeight": 100, "shapes": shapes})


def cvat(shape):
    return f'<annotations><image name="a.jpg" width="200" height="100">{shape}<tag label="x"/></image></annotations>'


LAYOUTS = {
    "coco": {"labels.json": coco(), "images/a.jpg": IMAGE},
    "coco from CVAT": {"annotations/instances.json": coco(), "images/default/a.jpg": IMAGE},
    "coco with a Windows path": {"labels.json": coco("C:\\Users\\me\\Pictures\\A.JPG"), "a.jpg": IMAGE},
    "coco of a larger copy": {"labels.json": coco(box=[40, 20, 120, 80], size=(400, 200)), "a.jpg": IMAGE},
    "voc": {
        "Annotations/a.xml": f"<annotation><filename>old.jpg</filename><object>{VOC_BOX}</object></annotation>",
        "JPEGImages/a.jpg": IMAGE,
    },
    "cvat": {"annotations.xml": cvat('<box label="Kuh" xtl="20" ytl="10" xbr="80" ybr="50"/>'), "images/a.jpg": IMAGE},
    "cvat, turned": {
        "a.xml": cvat('<box label="Kuh" xtl="30" ytl="0" xbr="70" ybr="60" rotation="90"/>'),
        "a.jpg": IMAGE,
    },
    "cvat polygon": {"a.xml": cvat('<polygon label="Kuh" points="20,10;80,30;40,50"/>'), "a.jpg": IMAGE},
    "labelme, drawn backwards": {"labels/a.json": labelme("rectangle", [[80, 50], [20, 10]]), "images/a.jpg": IMAGE},
    "yolo": {
        "data.yaml": "names:\n  0: x\n  1: Kuh\n",
        "train/labels/a.txt": "1 0.25 0.3 0.3 0.4\n\n",
        "train/images/a.jpg": IMAGE,
    },
    "yolo polygon": {"data.yaml": "names: [Kuh]", "labels/a.txt": "0 0.1 0.1 0.4 0.3 0.2 0.5", "images/a.jpg": IMAGE},
    "yolo, in capitals": {"classes.TXT": "Kuh", "Labels/A.TXT": "0 0.25 0.3 0.3 0.4", "Images/a.JPG": IMAGE},
    "yolo in folders of any name": {"obj.names": "Kuh", "boxes/a.txt": "0 0.25 0.3 0.3 0.4", "photos/a.jpg": IMAGE},
    "yolo pose": {
        "data.yaml": "names: [Kuh]\nkpt_shape: [2, 2]",
        "labels/a.txt": "0 0.25 0.3 0.3 0.4 0.2 0.2 0.3 0.4",
        "images/a.jpg": IMAGE,
    },
    "yolo pose, undeclared": {"obj.names": "Kuh", "a.txt": "0 0.25 0.3 0.3 0.4 0.2 0.2 2 0 0 0", "a.jpg": IMAGE},
    "voc with masks": {
        "Annotations/a.xml": f"<annotation><object>{VOC_BOX}</object></annotation>",
        "JPEGImages/a.jpg": IMAGE,
        "SegmentationClass/a.png": IMAGE[:50],
        "SegmentationObject/a.png": IMAGE[:50],
    },
    "cvat ellipse, turned": {
        "a.xml": cvat('<ellipse label="Kuh" cx="50" cy="30" rx="20" ry="30" rotation="90"/>'),
        "a.jpg": IMAGE,
    },
    "darknet": {"obj.names": "Kuh\n", "data/a.b.txt": "0\t0.25 0.3 0.3 0.4", "data/a.b.jpg": IMAGE},
}


def write(folder, files, windows=False):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = content.replace("\n", "\r\n").encode("utf-8-sig") if windows else content.encode()
        (folder / name).write_bytes(
            content if isinstance(content, bytes) else cv2.imencode(".jpg", content)[1].tobytes()
        )
    return folder


def only_example(path):
    dataset = read_dataset(path)
    (entry,) = dataset.entries
    assert dataset.choose([]) == ["Kuh"]
    return load(entry, ["Kuh"])


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_format_gives_the_same_box(tmp_path, layout, windows):
    write(tmp_path, LAYOUTS[layout], windows)
    for path in (tmp_path, tmp_path / next(iter(LAYOUTS[layout]))):
        assert only_example(path).boxes.tolist() == [pytest.approx(BOX)]


@pytest.mark.parametrize("labelled_upright", [False, True])
@pytest.mark.parametrize(("orientation", "turns"), [(6, 1), (8, 3)])
def test_exif_rotation_comes_out_right(tmp_path, orientation, turns, labelled_upright):
    stored = np.ascontiguousarray(np.rot90(IMAGE, turns))
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, orientation, 0)
    jpeg = b"\xff\xd8\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + cv2.imencode(".jpg", stored)[1].tobytes()[2:]
    labels = coco() if labelled_upright else coco(box=cv2.boundingRect(stored[..., 0]), size=(100, 200))
    example = only_example(write(tmp_path, {"labels.json": labels, "a.jpg": jpeg}))
    assert example.boxes.tolist() == [BOX]
    assert example.image[10:50, 20:80].mean() > 250


def test_a_box_past_the_edge_is_cut_and_one_mostly_outside_is_ignored(tmp_path):
    assert only_example(write(tmp_path, {"a.json": coco(box=[-10, 70, 60, 40]), "a.jpg": IMAGE})).boxes.tolist() == [
        [0, 70, 50, 30]
    ]
    example = only_example(write(tmp_path, {"a.json": coco(box=[190, 10, 60, 40])}))
    assert (len(example.boxes), example.ignored.tolist()) == (0, [[190, 10, 10, 40]])


def test_a_turned_circle_keeps_its_box(tmp_path):
    circle = cvat('<ellipse label="Kuh" cx="50" cy="40" rx="20" ry="20" rotation="45"/>')
    assert only_example(write(tmp_path, {"a.xml": circle, "a.jpg": IMAGE})).boxes[0] == pytest.approx([30, 20, 40, 40])


def test_an_image_without_a_box_is_background(tmp_path):
    entries = read_dataset(write(tmp_path, LAYOUTS["darknet"] | {"data/empty.jpg": IMAGE})).entries
    assert [len(load(entry, ["Kuh"]).boxes) for entry in entries] == [1, 0]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.json": coco("gone.jpg")}, "1 of 1 images are missing: .*gone.jpg"),
        ({"a.json": coco(size=(300, 300)), "a.jpg": IMAGE}, "a.jpg: is 200x100, but was labelled as 300x300"),
        ({"a.json": coco(), "a.jpg": b"text"}, "a.jpg: is not an image"),
        ({"a.json": coco(), "x/a.jpg": IMAGE, "y/a.jpg": IMAGE}, "could be"),
        ({"a.json": coco(category_id=9)}, "category 9 is not listed"),
        ({"a.json": coco()[:-9]}, "a.json: is not valid JSON"),
        ({"a.json": "[" * 100_000}, "a.json: is not valid JSON"),
        ({"a.json": coco().encode("utf-16")}, "save it as UTF-8"),
        ({"a.json": coco(), "b.json": coco()}, "several COCO files"),
        (
            {"a.xml": "<annotation><object><name>Kuh</name></object></annotation>", "a.jpg": IMAGE},
            "lacks 'bndbox/xmin'",
        ),
        ({"a.txt": "0 20 10 60 40", "a.jpg": IMAGE}, "a.txt, line 1: .*fractions"),
        ({"a.txt": "0 0,5 0,5 0,1 0,1", "a.jpg": IMAGE}, "line 1: .*'0,5'"),
        ({"a.txt": "\n3 0.5 0.5 0.1 0.1", "a.jpg": IMAGE, "classes.txt": "Kuh"}, "line 2: .*class 3"),
        (
            {"a.txt": "0 0.5 0.5 0.1 0.1", "a.jpg": IMAGE, "classes.txt": "ewe"},
            "no box of class 'kuh'; choose from ewe",
        ),
        ({"a.jpg": IMAGE}, "holds no boxes"),
        ({"a.txt": "0 0.25 0.3 0.3 0.4 0.2 0.2 0.3 0.4", "a.jpg": IMAGE}, "an outline, or a box with key points"),
        ({"a.txt": "0 0.5 0.5 0.1 0.1", "b.jpg": IMAGE}, "1 of 2 images are missing: .*a.jpg"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, files, cause):
    def use():
        dataset = read_dataset(write(tmp_path, files))
        dataset.drop_missing(False)
        return load(dataset.entries[0], dataset.choose(["kuh"]))

    with pytest.raises(InputError, match=cause):
        use()


def test_mot_rows_count_from_one(tmp_path):
    write(
        tmp_path,
        {"gt.txt": 'frame,id,x,y,w,h\n1,1,21,11,60,40,1,1,1.0\n2, 1, "21", 11, 60, 40, 0, 1, 1.0\n'},
        windows=True,
    )
    marks = read_mot(tmp_path / "gt.txt")
    assert [(number, list(mark.box), mark.ignored) for number in marks for mark in marks[number]] == [
        (1, BOX, False),
        (2, BOX, True),
    ]


@pytest.mark.parametrize(
    "row",
    [
        "1;9;499;158;31,03;75,17;1",
        "1\t9\t499\t158\t31,03\t75,17\t1",
        "1 9 499 158 31,03 75,17 1",
        '1,9,499,158,"31,03","75,17",1',
        "1, 9, 499, 158, 31.03, 75.17, 1, -1, -1, -1",
        "sep=;\nOur labels\nnote;h;w;top;left;id;frame\nseen;75,17;31,03;158;499;9;1",
        "Frame;ID;bb_left;bb_top;bb_width;bb_height;;\n;;;;;;;\n1;9;499;158;31,03;75,17;;",
    ],
)
def test_mot_rows_as_spreadsheets_write_them(tmp_path, row):
    ((mark,),) = read_mot(write(tmp_path, {"gt.txt": row}) / "gt.txt").values()
    assert (mark.box, mark.ignored) == (pytest.approx((498, 157, 31.03, 75.17)), False)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,9,499,158,31,75,1\n2,9,499,158,31,03,75,17,1", "line 2: .*9 columns"),
        ("1;9;1.499;158;31,03;75;1", "separator of thousands"),
        ("frame,id,x1,y1,x2,y2\n1,9,10,10,50,50", "has no width"),
    ],
)
def test_ambiguous_mot_rows_are_refused(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_mot(write(tmp_path, {"gt.txt": rows}) / "gt.txt")


def test_mots_classes_are_kept_apart_and_named_as_cvat_lists_them(tmp_path):
    write(tmp_path, {"gt.txt": "1,1,1,1,9,9,1,1,1\n1,2,1,1,9,9,1,2,1"})
    assert [mark.name for mark in read_mot(tmp_path / "gt.txt")[1]] == ["1", "2"]
    write(tmp_path, {"labels.txt": "cow\newe\n"}, windows=True)
    assert [mark.name for mark in read_mot(tmp_path / "gt.txt")[1]] == ["cow", "ewe"]
