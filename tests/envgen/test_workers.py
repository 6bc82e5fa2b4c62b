"""The generators are nested, so that they are pickled by value for the other processes."""

import os
import pickle
from functools import partial

import pytest

from envgen import InputError
from envgen.workers import in_turns


def test_items_come_in_turn_whatever_the_workers_print(tmp_path, monkeypatch):
    def count(start):
        for number in range(start, 7, 3):
            print("a plug-in's remark", flush=True)
            yield number

    (tmp_path / "sitecustomize.py").write_text("print('a greeting', end='', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    assert list(in_turns([partial(count, start) for start in range(3)])) == [0, 1, 2, 3, 4, 5, 6]


def test_a_worker_that_dies_halfway_through_an_item_is_reported():
    def die():
        pickle.dump = lambda item, pipe: (pipe.write(pickle.dumps(item)[:50]), pipe.flush(), os._exit(9))
        yield bytes(100)

    with pytest.raises(InputError, match="A worker died"):
        list(in_turns([die, die]))


@pytest.mark.parametrize(
    ("error", "kind", "text"),
    [
        (InputError("Mend it."), InputError, "^Mend it.$"),
        (PermissionError(13, "Denied"), PermissionError, "Denied"),
        (KeyError("mine"), RuntimeError, "(?s)in fail.*KeyError: 'mine'"),
    ],
)
def test_a_mistake_keeps_its_message_and_a_bug_its_traceback(error, kind, text):
    def fail():
        yield 1
        raise error

    with pytest.raises(kind, match=text):
        list(in_turns([fail, fail]))
