import fsspec
import pytest

from intentcast.errors import UserError
from intentcast.sources.files import list_files


@pytest.fixture
def logs(tmp_path):
    folder = tmp_path / "logs [2025]"
    for name in ("a.csv", "03/b.csv", "_dt=1/c.csv", "_SUCCESS", ".a.csv.crc", "README.md", "warehouse/x.parquet"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x")
    return folder


def test_a_folder_gives_its_data_files_and_not_the_warehouse_inside_it(logs):
    found = list_files(str(logs), outside=str(logs / "warehouse"))

    assert [file.name for file in found] == ["03/b.csv", "_dt=1/c.csv", "a.csv"]


def test_a_file_and_a_glob_give_the_same_names_as_their_folder(logs, tmp_path):
    plain = logs.rename(tmp_path / "logs")

    assert [file.name for file in list_files(f"{plain}/a.csv")] == ["a.csv"]
    assert [file.name for file in list_files(f"{plain}/0*/*.csv")] == ["03/b.csv"]
    assert [file.name for file in list_files(f"{plain}/0*")] == ["03/b.csv"]


def test_a_link_has_the_size_of_the_file_behind_it(tmp_path):
    (tmp_path / "real.csv").write_text("12345")
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/link.csv").symlink_to(tmp_path / "real.csv")

    assert [(file.name, file.size) for file in list_files(str(tmp_path / "logs"))] == [("link.csv", 5)]


def test_no_files_is_an_error_that_names_the_setting(tmp_path):
    with pytest.raises(UserError, match=r"(?s)No files at .*path under \[logs\]"):
        list_files(str(tmp_path / "absent"))


def test_a_linked_folder_is_read_once_even_if_it_leads_back(tmp_path):
    for folder in ("logs", "archive"):
        (tmp_path / folder).mkdir()
    (tmp_path / "archive/a.csv").write_text("x")
    (tmp_path / "logs/february").symlink_to(tmp_path / "archive")
    (tmp_path / "archive/back").symlink_to(tmp_path / "logs")

    assert [file.name for file in list_files(str(tmp_path / "logs"))] == ["february/a.csv"]


def test_a_dangling_link_is_named(tmp_path):
    (tmp_path / "march.csv").symlink_to(tmp_path / "unmounted")

    with pytest.raises(UserError, match=r"march\.csv"):
        list_files(str(tmp_path))


@pytest.mark.parametrize(
    ("below", "names"),
    [
        ("", ["dt=1/a.csv", "dt=1/b.json", "dt=2/x/c.csv", "other/d.csv"]),
        ("/dt=*", ["dt=1/a.csv", "dt=1/b.json", "dt=2/x/c.csv"]),
        ("/*/*.csv", ["dt=1/a.csv", "other/d.csv"]),
        ("/**/*.csv", ["dt=1/a.csv", "dt=2/x/c.csv", "other/d.csv"]),
        ("/other/d.csv", ["d.csv"]),
    ],
)
def test_a_remote_store_gives_the_names_that_a_disk_gives(tmp_path, below, names):
    memory = fsspec.filesystem("memory")
    for name in ("dt=1/a.csv", "dt=1/b.json", "dt=1/_SUCCESS", "dt=2/x/c.csv", "other/d.csv", "warehouse/e.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x")
        memory.pipe(f"{tmp_path}/{name}", b"x")

    for folder in (str(tmp_path), f"memory:/{tmp_path}"):
        assert [file.name for file in list_files(folder + below, outside=f"{folder}/warehouse")] == names
