import numpy as np
import pytest

from papar_flows import InputError
from papar_flows.api import text
from papar_flows.config.workflow import read_workflow
from support import operator, run_here, workflow, write

MARKED = ["utf-8-sig", "utf-16", "utf-32"]
UNMARKED = ["utf-8", "utf-16-le", "utf-16-be"]
FLOW = (
    '<workflow id="w" name="{}"><operators><operator id="a" operator="b"/></operators></workflow>'
)


@pytest.mark.parametrize("encoding", MARKED + UNMARKED)
def test_small_files_and_xml_read_the_same_in_any_encoding(encoding):
    assert text.small_file(write("small", "a é €\r\n".encode(encoding)), 99) == "a é €\r\n"
    stale = '<?xml version="1.0" encoding="ISO-8859-1"?>'
    for top in ("", stale):
        flow = write("w.xml", (top + FLOW.format("é €")).encode(encoding))
        assert read_workflow(flow).description == "é €"


def test_names_that_are_not_utf8_keep_their_bytes_and_xml_is_as_windows_saves_it():
    assert text.small_file(write("small", b"\xe9 \x80 \x81"), 99) == "\xe9 \x80 \x81"
    assert read_workflow(write("w.xml", FLOW.format("é €").encode("cp1252"))).description == "é €"
    table = write("in.csv", b"a\x81,a\x8d\n1,2\n")
    made = run_here(workflow(operator("s", "Sort", key="a\x8d")), table)
    assert list(made["fields"]) == ["a\x81", "a\x8d"]


@pytest.mark.parametrize("label", ["us-ascii", "ANSI", "UTF-8"])
def test_xml_is_read_though_it_declares_what_it_is_not(label):
    content = f'<?xml version="1.0" encoding="{label}"?>{FLOW.format("é")}'
    assert read_workflow(write("w.xml", content.encode("cp1252"))).description == "é"


@pytest.mark.parametrize("dtype", ["<u4", ">u4", "<u8", ">u8"])
@pytest.mark.parametrize("first", [0, 97, 0x6100, 0x616200, 0x61620063])
def test_binary_integers_do_not_pass_for_wide_text(dtype, first):
    numbers = write("in.txt", np.array([first, 98, 32, 99, 10], dtype).tobytes())
    with pytest.raises(InputError, match=r"in\.txt:1: this is not text"):
        run_here("word_count", numbers)


@pytest.mark.parametrize("encoding", ["koi8-r", "shift_jis", "windows-1251"])
def test_xml_may_declare_another_script(encoding):
    content = f'<?xml version="1.0" encoding="{encoding}"?>{FLOW.format("Ключ")}'
    assert read_workflow(write("w.xml", content.encode(encoding))).description == "Ключ"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("ab".encode("utf-16")[:-1], "small:1: this is not text"),
        (b"ab\0c", "small:1: this is not text"),
        (b"a" * 100, "small: this file may have 99 bytes at most"),
    ],
)
def test_what_is_no_small_text_is_refused(content, cause):
    with pytest.raises(InputError, match=f"^{cause}$"):
        text.small_file(write("small", content), 99)
