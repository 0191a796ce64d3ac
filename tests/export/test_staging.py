import json
from pathlib import Path

import pytest

from export.staging import staged
from runtime import InputError


def write_bundle(folder, graph):
    keys = {"model": "dsddn", "preset": "edge", "classes": [], "settings": {}, "variants": [], "host_graphs": []}
    manifest = keys | {"format_version": 1, "random_weights": False, "self_check": "", "files": {graph: ""}}
    folder.mkdir(exist_ok=True)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / graph).write_text(graph)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_new_bundle_replaces_the_old_ones_files_and_keeps_the_users(tmp_path):
    write_bundle(tmp_path / "out", "old.onnx")
    (tmp_path / "out/notes.txt").write_text("mine")
    with staged(tmp_path / "out") as folder:
        write_bundle(folder, "new.onnx")
    assert names(tmp_path / "out") == ["manifest.json", "new.onnx", "notes.txt"] and names(tmp_path) == ["out"]
    assert "new.onnx" in (tmp_path / "out/manifest.json").read_text()


def test_an_interruption_between_the_two_renames_restores_the_old_bundle(tmp_path, monkeypatch):
    write_bundle(tmp_path / "out", "old.onnx")
    rename = Path.rename

    def interrupted(path, target):
        if path.suffix == ".partial":
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "out") as folder:
        write_bundle(folder, "new.onnx")
    assert names(tmp_path / "out") == ["manifest.json", "old.onnx"] and names(tmp_path) == ["out"]


def test_a_folder_that_is_no_bundle_is_never_replaced(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="not a bundle"), staged(tmp_path):
        pass
    assert names(tmp_path) == ["thesis.tex"]
