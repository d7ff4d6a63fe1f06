"""Each lesson's page shows what its code prints and draws. Run this file to draw the pictures again."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[1] / "docs"
PAGES = sorted(DOCS.glob("lesson-*.md"))
DECIMAL = r"-?\d+\.\d+"


class Lesson(NamedTuple):
    text: str
    printed: str
    pictures: list[Path]


def blocks(language, text):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M))


def run(page, folder):
    text = page.read_text(encoding="utf-8")
    (folder / "lesson.py").write_text(blocks("python", text), encoding="utf-8")
    command, env = [sys.executable, "-W", "error", "lesson.py"], os.environ | {"MPLBACKEND": "agg"}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Lesson(text, done.stdout, sorted(folder.glob("*.png")))


@pytest.fixture(scope="module", params=PAGES, ids=lambda page: page.stem)
def lesson(request, tmp_path_factory):
    return run(request.param, tmp_path_factory.mktemp("lesson"))


def test_the_page_shows_what_its_code_prints(lesson):
    assert lesson.printed == blocks("text", lesson.text)


def test_each_decimal_in_a_sentence_is_a_rounded_number_from_the_code_or_its_output(lesson):
    known = [float(found) for found in re.findall(DECIMAL, lesson.printed + blocks("python", lesson.text))]
    # The one table holds measurements from optax, which training/test_known_values.py compares with ours.
    sentences = re.sub(r"(?ms)^```.*?^```$|^\|.*?$", "", lesson.text).replace("−", "-")
    quoted = re.findall(DECIMAL, sentences)
    assert quoted
    for number in quoted:
        places = len(number.partition(".")[2])
        assert number in {f"{value:.{places}f}" for value in known}


def test_the_page_shows_each_picture_that_its_code_draws(lesson):
    shown = re.findall(r"!\[.*?\]\(images/(.+?)\)", lesson.text)
    assert sorted(shown) == [picture.name for picture in lesson.pictures]
    for picture in lesson.pictures:
        with Image.open(picture) as image:
            assert np.std(image.convert("L")) > 10, f"{picture.name} is blank"


def draw_pictures():
    for page in PAGES:
        with tempfile.TemporaryDirectory() as folder:
            for picture in run(page, Path(folder)).pictures:
                shutil.copy(picture, DOCS / "images")


if __name__ == "__main__":
    draw_pictures()
