import errno

import pytest

from envgen.files import write_together


def test_a_full_disk_replaces_no_file_and_leaves_no_draft(tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_bytes(b"old")

    def room_for_one(descriptor):
        if len(list(tmp_path.iterdir())) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", room_for_one)
    with pytest.raises(OSError, match=r"No space.*second"):
        write_together({first: b"new", second: b"new"})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"first": b"old"}
