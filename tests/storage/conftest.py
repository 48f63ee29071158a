import pytest


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def root(request, tmp_path):
    """The address of a warehouse that does not exist yet, on a disk and in an object store."""
    base = tmp_path if request.param == "folder" else request.getfixturevalue("bucket")
    return f"{base}/a warehouse [1]"
