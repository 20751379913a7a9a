import base64
import json

import numpy as np
import pytest

import tuner
from tests import naive
from tests.commands import run
from tests.textures import labelled
from tuner.descriptors.whitening import learn_whitening, whiten

LABELS = np.arange(200) % 4
ALONE = list(map(str, range(200)))


def nearest_accuracy(rows):
    distances = naive.distances(rows, rows) + np.diag([np.inf] * len(rows))
    return (LABELS[distances.argmin(axis=1)] == LABELS).mean()


def test_what_varies_within_classes_shrinks_in_new_vectors_too():
    rng = np.random.default_rng(0)
    centres, nuisances = rng.normal(size=(4, 60)), rng.normal(size=(6, 60))

    def draw():
        noise = 0.3 * rng.normal(size=(200, 60))
        return centres[LABELS] + 3 * rng.normal(size=(200, 6)) @ nuisances + noise

    whitening, new = learn_whitening(draw(), LABELS.tolist(), ALONE), draw()
    assert nearest_accuracy(new) < 0.6
    assert nearest_accuracy(whiten(new, whitening)) > 0.9


def test_a_frame_of_several_classes_does_not_shrink_their_differences():
    rng = np.random.default_rng(0)
    apart, varied = np.eye(40)[:2]
    rows = np.outer(LABELS, apart) + np.outer(rng.normal(size=200), varied)
    whitening = learn_whitening(rows, LABELS.tolist(), ["frame"] * 200)
    kept = np.diag(whiten(np.eye(40), whitening))[:2] / whitening.gain
    assert kept == pytest.approx([1, np.sqrt(0.005 / 1.005)], abs=0.01)


@pytest.mark.parametrize("rows", [np.zeros((200, 40)), np.outer(LABELS / 10, np.ones(40))])
def test_vectors_that_never_vary_are_only_scaled(rows):
    whitening = learn_whitening(rows, LABELS.tolist(), ALONE)
    assert np.allclose(whiten(np.eye(40), whitening), 2 * np.eye(40))


def test_an_export_holds_the_documented_matrices(tmp_path):
    images, labels = labelled()
    record, path = tuner.auto(images, labels, classifier="1nn"), tmp_path / "study.json"
    tuner.export(record, output=path)
    exported = json.loads(path.read_text())
    learned = exported["studies"][0]["whitening"]
    plain = tuner.features(images, descriptor="blend", params=record.params)
    ends = np.cumsum([width for _, width in plain.layout.blocks])
    expected = []
    for (name, width), x in zip(plain.layout.blocks, np.split(plain.values, ends, 1), strict=False):
        if own := learned.get(name):
            axes = np.frombuffer(base64.b64decode(own["axes"]), np.int8).reshape(-1, width)
            x = own["gain"] * (x - x @ axes.T.astype(float) @ axes * own["step"] ** 2)
        expected.append(x)
    found = tuner.features(images, export=path).values
    assert np.allclose(found, np.hstack(expected), atol=1e-7)
    assert not np.allclose(found, plain.values, atol=1e-4)
    assert "whitened" in run("export", record.study).stdout

    next(iter(learned.values()))["axes"] = "AAAA"
    path.write_text(json.dumps(exported))
    with pytest.raises(tuner.TunerError, match="whitening does not fit"):
        tuner.features(images, export=path)
