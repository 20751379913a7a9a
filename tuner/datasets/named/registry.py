"""The datasets that have a name: what they are, where they lie and how to obtain them."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from tuner.datasets.filesystem import absolute, entries, is_file, is_folder


class Named(NamedTuple):
    title: str
    content: str
    layout: str = ""  # what the loader looks for
    url: str | None = None  # of an archive that needs no login
    checksum: str | None = None
    advice: str = ""  # how to obtain it, where there is no such archive


RAWFOOT_DOWNLOAD = (
    "Download rawfoot-images.tar (2.2 GB) from ftp://fileserver.ivl.disco.unimib.it/ with the "
    "login shown at http://www.ivl.disco.unimib.it/minisites/rawfoot/ ; it need not be unpacked."
)
NAMED = {
    "demo": Named("Demo", "synthetic textures under four lights"),
    "rawfoot": Named(
        "RawFooT",
        "68 raw foods under 46 lights",
        "files such as 0001-01.png, rawfoot-images.tar or rawfoot-tiles.tar",
        advice=f"{RAWFOOT_DOWNLOAD} To try tuner without it, run `tuner ga --dataset demo`. For a "
        "synthetic stand-in with its layout, run `tuner data synth stand-in` and then "
        "`tuner ga --dataset rawfoot --data stand-in`.",
    ),
    "kth-tips2b": Named(
        "KTH-TIPS2-b",
        "11 materials under three light directions",
        "files such as wool/sample_a/22a-scale_2_im_1_col.png",
        "https://www.csc.kth.se/cvap/databases/kth-tips/kth-tips2-b_col_200x200.tar",
        "md5:00470a104a57f5a5be22cc8a0f234c4e",
    ),
    "usptex": Named(
        "USPtex",
        "191 natural textures",
        "files such as c001_001.png",
        "http://scg-turing.ifsc.usp.br/data/bases/USPtex.zip",
    ),
    "outex": Named(
        "Outex",
        "one of the Outex test suites",
        "images/ beside 000/train.txt, test.txt and classes.txt",
        advice="Download a classification suite from http://www.outex.oulu.fi and unpack it.",
    ),
    "tasmania": Named(
        "Tasmania",
        "sea-floor frames with labelled points",
        "frames, and keypointdata.csv or a table with the columns image_name, row, col and label",
        advice="The Australian Centre for Field Robotics publishes the frames and "
        "keypointdata.csv at marine.acfr.usyd.edu.au/datasets .",
    ),
}


def data_folder(data: str | os.PathLike[str] | None = None) -> Path:
    """`data` if given, else $TUNER_DATA, else the user's data folder."""
    if chosen := data or os.environ.get("TUNER_DATA"):
        return absolute(chosen)
    from platformdirs import user_data_path

    return user_data_path("tuner", appauthor=False)


def places(name: str, root: Path) -> list[Path]:
    """Where to look, in order: the dataset's own folder in `root`, then `root` itself."""
    if not is_folder(root):
        return [root] if name in ("rawfoot", "tasmania") and is_file(root) else []
    own = [Path(e) for e in entries(root) if named_like(e.name) == name and e.is_dir()]
    return [*own, root]


def named_like(folder: str) -> str | None:
    """The dataset on disk whose name this is, in any case and punctuation."""
    return next((n for n in NAMED if NAMED[n].layout and _letters(n) == _letters(folder)), None)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def how_to_obtain(name: str) -> str:
    named = NAMED[name]
    return named.advice or f"Run `tuner data fetch {name}`, or download and unpack {named.url} ."
