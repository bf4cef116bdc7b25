"""Youshu, NetEase and iFashion, in the split of Ma et al. 2022.

Their publishers state no licence, so they are downloaded on demand and never shipped.
"""

import hashlib
import os
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from platformdirs import user_cache_path

from ebrec_pyg.data import Split, read_split
from ebrec_pyg.data.files import PathLike, atomic, is_vacant
from ebrec_pyg.errors import DownloadError, InputError

URL = "https://raw.githubusercontent.com/HappyPointer/MultiCBR/744cec8e22f193631d8bdd84050f00edf6f11184/datasets"

GIT_BLOB_IDS = {
    "Youshu": {
        "Youshu_data_size.txt": "1a254b9daeed62522e25765aefd7c91d4de699dd",
        "bundle_item.txt": "7df062c633a2d37668bc1149872f8d459e2cff81",
        "user_item.txt": "5245e2aaa5c97748b7070dfd114a22b4013a3068",
        "user_bundle_train.txt": "7c95d4900e958cb00f78cb9a5a2b47e0a416bd4d",
        "user_bundle_tune.txt": "9061d22e7bd1d6f5ddf5ce0676b70665bcb50be8",
        "user_bundle_test.txt": "2c48e10b27374f706ff8e5f47cde263b071bf4aa",
    },
    "NetEase": {
        "NetEase_data_size.txt": "dbd6f7b797d75984f6f232b27139801106cdc732",
        "bundle_item.txt": "db937f45b5d551e0de4dab6e7588d846606d2774",
        "user_item.txt": "a6454d0411043af51fbfb9cbbd2942337aef0329",
        "user_bundle_train.txt": "04a0582e693cbb4e65b0b88404cc6a60d1efd22e",
        "user_bundle_tune.txt": "9a6642817ade0df2cad7295e26409f63a3f0ac1c",
        "user_bundle_test.txt": "124bef4c979c341a101ef1f3d7852f8ec83a5d08",
    },
    "iFashion": {
        "iFashion_data_size.txt": "97af2f2aa8ddaafd1ea7394475fc6d69b80d1934",
        "bundle_item.txt": "bcda0629f2dbf292c2fa95ddb98212e0c8500662",
        "user_item.txt": "421fe7d8692a2cc123f9c35fbd92834eed2c8944",
        "user_bundle_train.txt": "757d207ee74786dfde34632e65751a85b5ddad82",
        "user_bundle_tune.txt": "81e810886496ac9ecfef6de4166ad2e57981c4d8",
        "user_bundle_test.txt": "bd8766d53bab41c4bd1d7dd01cb171929f7365e2",
    },
}


def load(name: str, root: PathLike | None = None) -> Split:
    """A public data set's published split. See `fetch` for where it comes from."""
    return read_split(fetch(name, root))


def fetch(name: str, root: PathLike | None = None) -> Path:
    """The folder `root/<Name>`, downloaded and verified first unless files are already there.

    `root` defaults to the environment variable `EBREC_DATA`, or else to the user's cache folder.
    """
    known = _spelling(name)
    if known is None:
        raise InputError(f"There is no data set {name!r}; there are {', '.join(GIT_BLOB_IDS)}.")
    folder = Path(root or os.environ.get("EBREC_DATA") or user_cache_path("ebrec_pyg")) / known
    if not is_vacant(folder):
        return folder
    files = GIT_BLOB_IDS[known]
    try:
        with atomic(folder) as draft:
            draft.mkdir()
            for file, blob_id in files.items():
                (draft / file).write_bytes(_download(f"{URL}/{known}/{file}", blob_id))
    except (OSError, HTTPException) as error:
        if not is_vacant(folder):  # Another process was quicker.
            return folder
        raise DownloadError(
            f"Could not download {known} from {URL}/{known}: {error}. "
            f"Try again, or put {', '.join(files)} in {folder} by hand."
        ) from error
    return folder


def locate(name_or_path: PathLike) -> Path:
    """A path that exists, or else the folder of the public data set with that name."""
    path = Path(name_or_path)
    if path.exists():
        return path
    if _spelling(str(name_or_path)) is None:
        raise InputError(f"{path} does not exist, and is none of the data sets {', '.join(GIT_BLOB_IDS)}.")
    return fetch(str(name_or_path))


def _spelling(name: str) -> str | None:
    return next((known for known in GIT_BLOB_IDS if known.lower() == name.lower()), None)


def _download(url: str, blob_id: str) -> bytes:
    with urlopen(url, timeout=60) as response:
        content = response.read()
    if hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() != blob_id:
        raise DownloadError(f"{url.rpartition('/')[2]} arrived with the wrong checksum")
    return content
