"""`--format svg`: a flame graph that is only a picture."""
from xml.etree import ElementTree

import pytest

from flame_tab import STACKS, hue
from harness import smolder
from pprof_writer import Writer

SVG = "{http://www.w3.org/2000/svg}"


def picture(*flags, stacks=STACKS):
    return ElementTree.fromstring(smolder("view", "-", "--format", "svg", *flags,
                                          input=stacks).stdout)


def boxes(root):
    """The rectangle of each title."""
    return {group.findtext(SVG + "title"): group.find(SVG + "rect").attrib
            for group in root.iter(SVG + "g")}


def heading(root):
    return " ".join(text.text for text in root.findall(SVG + "text"))


def fill(rectangle):
    return list(bytes.fromhex(rectangle["fill"][1:]))


def test_each_box_is_as_wide_as_its_samples_and_tells_its_figures():
    found = boxes(picture())
    assert len(found) == 11
    root = found["all\nTotal 100.00%, 1000\nSelf 0.00%, 0"]
    render = found["render\nTotal 60.00%, 600\nSelf 10.00%, 100"]
    kernel = found["sys_write_[k]\nTotal 20.00%, 200\nSelf 20.00%, 200"]
    for box, left, width in (render, 0.3, 0.6), (kernel, 0.6, 0.2):
        place = float(box["x"]) - float(root["x"]), float(box["width"])
        assert [each / float(root["width"]) for each in place] == pytest.approx([left, width],
                                                                                abs=0.002)
    assert int(root["y"]) < int(render["y"]) < int(kernel["y"])
    assert hue(fill(render)) < 60 and 180 < hue(fill(kernel)) < 230


def test_the_ending_chooses_it_and_it_has_the_reports_heading(tmp_path):
    profile = Writer().add_cpu("main;f", 100, service_name="web").save(tmp_path / "profile")
    smolder("view", profile, "-o", tmp_path / "x.svg")
    root = ElementTree.parse(tmp_path / "x.svg").getroot()
    assert heading(root).startswith("CPU service web") and "(0.100 cores)" in heading(root)
    assert "f\nTotal 100.00%, 1.00 s, 0.100 cores\nSelf 100.00%, 1.00 s, 0.100 cores" in boxes(root)


def test_names_stay_text():
    names = ["</title><script>alert(1)</script>", "]]>&amp", '"<!--', "a\x01\uffff", "日本語😀" * 40]
    root = picture(stacks="".join(f"{name} 1\n" for name in names))
    assert {each.tag.removeprefix(SVG) for each in root.iter()} == {
        "svg", "g", "title", "rect", "text"}
    assert {title.split("\n")[0] for title in boxes(root)} == {"all", "a??", *names} - {names[3]}


def test_a_large_profile_makes_a_small_picture_that_says_so():
    stacks = "".join(f"main;a{n};b 1\n" for n in range(15000)) + "main;parse 15000\n"
    root = picture(stacks=stacks)
    assert 'merged into "other"' in heading(root) and len(boxes(root)) == 4
    assert "parse\nTotal 50.00%, 15000\nSelf 50.00%, 15000" in boxes(root)
    assert len(boxes(picture("--max-nodes", 3))) <= 4


def test_a_diff_shows_what_grew_shrank_and_went(tmp_path):
    (tmp_path / "before").write_text("a 1000\nb 2000\nc 2000\nd 1010\n")
    (tmp_path / "after").write_text("a 3000\nb 1000\nc 2010\n")
    smolder("diff", "before", "after", "-o", "x.svg", cwd=tmp_path)
    root = ElementTree.parse(tmp_path / "x.svg").getroot()
    assert "what changed Before: " in heading(root)
    found = boxes(root)
    assert hue(fill(found["a\nBefore 16.64%, 1000\nAfter 49.92%, 3000\nChange +2000"])) < 20
    assert hue(fill(found["d\nBefore 16.81%, 1010\nAfter 0.00%, 0\nChange -1010"])) > 180
    same = found["c\nBefore 33.28%, 2000\nAfter 33.44%, 2010\nChange +10, within sampling noise"]
    assert len(set(fill(same))) == 1
