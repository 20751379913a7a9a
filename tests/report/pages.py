"""Stores invented studies, and reads the pages that are written about them."""

import base64
import html
import re
from pathlib import Path
from xml.etree import ElementTree

from tuner.records import PredictionTable
from tuner.study.store import open_store


def store_record(record, trials=(), predictions=None):
    with open_store(None, write=True) as store, store.writer(record.study) as writer:
        writer.save(record, trials, predictions)


def prediction_table(classes, pairs):
    """One test for each pair of a true and a predicted class."""
    truth, predicted = zip(*pairs, strict=True)
    return PredictionTable(
        classes=tuple(classes),
        images=tuple(f"{number}.png" for number in range(len(pairs))),
        labels=truth,
        splits=(("all", "all", len(pairs)),),
        tested=tuple(range(len(pairs))),
        predicted=predicted,
    )


class Page:
    def __init__(self, path):
        self.source = Path(path).read_text("utf-8")
        self.sections = dict(re.findall(r'<section id="(.+?)">(.+?)</section>', self.source, re.S))
        self.plots = {
            name: " ".join(ElementTree.fromstring(base64.b64decode(found[1])).itertext())
            for name, section in self.sections.items()
            if (found := re.search(r'base64,(.+?)"', section))
        }
        self.command = html.unescape(re.search(r"<pre>(.+?)</pre>", self.source, re.S)[1])

    def text(self, section):
        return " ".join(html.unescape(re.sub(r"<.*?>", " ", self.sections[section])).split())
