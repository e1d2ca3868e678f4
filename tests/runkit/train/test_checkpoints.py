import json
import shutil
import subprocess

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from runkit.distributed.shards import Shard
from runkit.errors import UserError
from runkit.runs.run_folder import saved_checkpoints
from runkit.train.checkpoints import newest_checkpoint, prune, save_checkpoint

FILE = "rank-00000.safetensors"


def save(run_dir, step, keep=3):
    saved = save_checkpoint(run_dir, {"w": Shard.of(torch.full((200, 100), float(step)))}, {"step": step})
    prune(run_dir, range(step + 1 - keep, step + 1))
    return saved


def newest_value(run_dir):
    weight = torch.empty(200, 100)
    newest_checkpoint(run_dir).fill({"w": Shard.of(weight)})
    return weight.unique().item()


@settings(max_examples=25)
@given(st.integers(1, 40), st.integers(1, 9))
def test_the_shares_of_any_number_of_ranks_cover_a_tensor_once(tmp_path_factory, size, ranks):
    whole, copy = torch.arange(float(size)), torch.full((size,), -1.0)
    checkpoint = save_checkpoint(tmp_path_factory.mktemp("run"), {"w": Shard.of(whole)}, {"step": 1})
    shares = [Shard.of(copy).share(rank, ranks) for rank in range(ranks)]
    for share in shares:
        checkpoint.fill({"w": share})
    assert torch.equal(copy, whole) and sum(len(share.values) for share in shares) == size


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        (FILE, flip_a_bit),
        (FILE, lambda path: path.write_bytes(path.read_bytes()[:1000])),
        (FILE, lambda path: path.unlink()),
        ("manifest.json", lambda path: path.write_bytes(b"")),
        ("manifest.json", lambda path: path.write_bytes(b"[]")),
        ("manifest.json", lambda path: path.unlink()),
    ],
)
def test_a_damaged_checkpoint_is_set_aside_loudly_for_the_one_before(tmp_path, caplog, name, damage):
    save(tmp_path, 1)
    damage(save(tmp_path, 2).folder / name)
    assert newest_value(tmp_path) == 1
    assert (
        f"step-00000002 is damaged ({name}" in caplog.text and "Falling back to step-00000001" in caplog.text
    )
    save(tmp_path, 2)
    assert newest_value(tmp_path) == 2 and (tmp_path / "checkpoints" / "damaged-step-00000002").exists()


def test_with_none_intact_the_run_does_not_start_again_by_itself(tmp_path):
    flip_a_bit(save(tmp_path, 1).folder / FILE)
    with pytest.raises(UserError, match="every checkpoint is damaged"):
        newest_checkpoint(tmp_path)
    assert len(saved_checkpoints(tmp_path)) == 1


def test_a_file_that_cannot_be_read_just_now_is_not_taken_for_damage(tmp_path):
    save(tmp_path, 1)
    (file := save(tmp_path, 2).folder / FILE).unlink()
    file.mkdir()
    with pytest.raises(UserError, match="try again"):
        newest_checkpoint(tmp_path)
    assert len(saved_checkpoints(tmp_path)) == 2


def test_a_newer_format_is_refused_and_not_taken_for_damage(tmp_path):
    save(tmp_path, 1)
    (save(tmp_path, 2).folder / "manifest.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match="format version 2 needs a newer release"):
        newest_checkpoint(tmp_path)


@pytest.mark.parametrize("wanted", [{"w": torch.empty(100, 200)}, {"v": torch.empty(200, 100)}])
def test_another_models_checkpoint_is_refused(tmp_path, wanted):
    with pytest.raises(UserError, match=r"has no [vw] of shape"):
        save(tmp_path, 1).fill({name: Shard.of(tensor) for name, tensor in wanted.items()})


def test_the_files_are_as_readable_as_any_other_of_the_users(tmp_path):
    folder = save(tmp_path, 1).folder
    assert (folder / FILE).stat().st_mode == (folder / "manifest.json").stat().st_mode


def test_a_checkpoint_in_which_the_user_keeps_a_file_is_not_deleted(tmp_path):
    (save(tmp_path, 1, keep=1).folder / "notes.txt").write_text("mine")
    save(tmp_path, 2, keep=1)
    save(tmp_path, 3, keep=1)
    assert [folder.name for folder in saved_checkpoints(tmp_path)] == ["step-00000001", "step-00000003"]


@pytest.fixture
def small_disk(tmp_path):
    command = ["mount", "-t", "tmpfs", "-o", "size=200k", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_says_so_and_loses_no_checkpoint(small_disk):
    """There is room for two files of 80 kB."""
    (small_disk / "other").write_bytes(bytes(80_000))
    save(small_disk, 1, keep=1)
    with pytest.raises(UserError, match=r"step-00000002: could not be written .*the disk is full.* intact"):
        save(small_disk, 2, keep=1)
    assert newest_value(small_disk) == 1
    assert [path.name for path in (small_disk / "checkpoints").iterdir()] == ["step-00000001"]
    (small_disk / "other").unlink()
    save(small_disk, 2, keep=1)
    assert newest_value(small_disk) == 2
