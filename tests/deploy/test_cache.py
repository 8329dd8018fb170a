import os
import stat

import pytest

from mmir_plugin.deploy import cache
from mmir_plugin.zoo.card import Card

CARD = Card("segmentation", None, ["two\nlines"], [0] * 3, [1] * 3, None, None, 0.5)
CONVERSION = cache.Conversion(CARD, b"\n\x00network\n" * 100)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MMIR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_what_is_stored_comes_back_and_is_private(folder):
    assert cache.fetch("a") is None
    cache.store("a", CONVERSION)
    assert cache.fetch("a") == CONVERSION
    assert [stat.S_IMODE(x.stat().st_mode) for x in (folder, *folder.iterdir())] == [0o700, 0o600]


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[:-1], lambda x: x.replace(b"0.5", b"0.6")]
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(damage, folder):
    cache.store("a", CONVERSION)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.fetch("a") is None
    cache.store("a", CONVERSION)
    assert cache.fetch("a") == CONVERSION


def test_a_folder_that_anyone_can_write_is_not_used(folder, caplog):
    cache.store("a", CONVERSION)
    folder.chmod(0o777)
    cache.store("b", CONVERSION)
    assert cache.fetch("a") is None
    assert len(list(folder.iterdir())) == 1
    assert "other users" in caplog.text


def test_a_cache_that_cannot_be_made_costs_a_warning(folder, caplog):
    folder.write_text("a file")
    cache.store("a", CONVERSION)
    assert cache.fetch("a") is None
    assert "MMIR_CACHE" in caplog.text


def test_the_longest_unused_go_first_and_other_files_stay(folder, monkeypatch):
    for age, key in enumerate("ab"):
        cache.store(key, CONVERSION)
        os.utime(entry := next(folder.glob(f"{key}.*")), (age, age))
    monkeypatch.setattr(cache, "MOST_BYTES", 2 * entry.stat().st_size)
    (folder / "notes.txt").write_bytes(bytes(10_000))
    cache.fetch("a")
    cache.store("c", CONVERSION)
    assert sorted(path.stem for path in folder.iterdir()) == ["a", "c", "notes"]


def test_the_key_follows_content_options_code_and_libraries(tmp_path, monkeypatch):
    (code := tmp_path / "package/nn/part.py").parent.mkdir(parents=True)
    code.write_text("old")
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "package/deploy/cache.py"))
    (weights := tmp_path / "a.pth").write_text("one")
    keys = [cache.key_for(weights, None)]
    weights = weights.rename(tmp_path / "b.pth")
    assert cache.key_for(weights, None) == keys[0]
    keys.append(cache.key_for(weights, 100))
    for path in (weights, code):
        path.write_text("new")
        keys.append(cache.key_for(weights, None))
    monkeypatch.setattr(cache, "_LIBRARIES", ["numpy"])
    assert len({*keys, cache.key_for(weights, None)}) == 5
