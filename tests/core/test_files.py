import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from vehicle_det.core.errors import ConfigError
from vehicle_det.core.files import atomic_path, read_text


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    return path


def test_a_pipe_is_written_to_and_not_replaced(pipe):
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_path(pipe) as scratch:
            scratch.write_text("result")
        assert pipe.is_fifo() and reader.read() == b"result"


def test_a_file_is_read_up_to_its_limit(tmp_path):
    (path := tmp_path / "text").write_text("abcd", "utf-8-sig")
    assert read_text(path, 7, ConfigError) == "abcd"
    with pytest.raises(ConfigError, match="the limit"):
        read_text(path, 6, ConfigError)


def test_so_is_a_pipe_which_states_no_size(pipe):
    with ThreadPoolExecutor(1) as writer:
        writer.submit(pipe.write_text, "abcd")
        assert read_text(pipe, 4, ConfigError) == "abcd"
        writer.submit(pipe.write_text, "abcde")
        with pytest.raises(ConfigError, match="the limit"):
            read_text(pipe, 4, ConfigError)


def test_writing_to_a_link_replaces_what_it_points_to(tmp_path):
    (real := tmp_path / "real").write_text("old")
    (link := tmp_path / "link.json").symlink_to("real")
    with atomic_path(link) as scratch:
        scratch.write_text("new")
    assert (link.is_symlink(), real.read_text(), scratch.suffix) == (True, "new", ".json")
