"""`--network`, on tiny models with random weights and, if one is named, on a real one."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

import tuner
from tests.commands import run, run_json
from tests.textures import labelled, texture, write_folder
from tuner.datasets.views import View
from tuner.descriptors.networks import cache, fetching

LAYERS = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2}


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


def save(transformers, folder, kind="vit", seed=0):
    transformers.set_seed(seed)
    if kind == "vit":
        config = transformers.ViTConfig(image_size=32, patch_size=8, intermediate_size=32, **LAYERS)
        model = transformers.ViTForImageClassification(config)
    else:
        config = transformers.ResNetConfig(
            embedding_size=4, hidden_sizes=[8, 12, 16, 20], depths=[1] * 4
        )
        model = transformers.ResNetModel(config)
    model.save_pretrained(folder)
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}
    settings |= {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture
def vit(transformers, tmp_path):
    return save(transformers, tmp_path / "tiny-vit")


@pytest.fixture(autouse=True)
def fresh_process():
    """As far as networks go."""

    def forget():
        cache._memory.clear()
        cache.backbone.cache_clear()
        fetching.network_folder.cache_clear()

    forget()
    return forget


@pytest.fixture
def passes(transformers, monkeypatch):
    """The size of each batch that goes through a network."""
    from tuner.descriptors.networks.inference import Backbone

    sizes, pool = [], Backbone.pool
    monkeypatch.setattr(
        Backbone, "pool", lambda s, images: sizes.append(len(images)) or pool(s, images)
    )
    return sizes


def test_the_blocks_are_the_layers_that_transformers_gives(transformers, vit):
    images = [texture(seed, (32, 32)) for seed in range(3)]
    inputs = transformers.AutoImageProcessor.from_pretrained(vit)(images, return_tensors="pt")
    out = transformers.AutoModel.from_pretrained(vit)(**inputs, output_hidden_states=True)
    tokens = [*out.hidden_states[:4], out.last_hidden_state]
    expected = [layer[:, 1:].mean(1) for layer in tokens] + [out.last_hidden_state[:, 0]]
    found = cache.pooled_layers(cache.opened_network(vit), [View.whole(i) for i in images])
    for ours, theirs in zip(found, expected, strict=True):
        assert np.allclose(ours, theirs.detach(), atol=1e-4)


def test_a_resnet_takes_any_size_and_depth_of_image(transformers, tmp_path):
    network = cache.opened_network(save(transformers, tmp_path, "resnet"))
    images = texture(0, (9, 70)), texture(0, (9, 70)).astype(float), texture(1, (300, 200))
    layers = cache.pooled_layers(network, [View.whole(image) for image in images])
    assert [layer.shape for layer in layers] == [(3, n) for n in (4, 8, 12, 16, 20, 20)]
    assert np.allclose(layers[-1][0], layers[-1][1])


def test_each_image_is_described_once_for_all_folds_and_later_runs(vit, passes, fresh_process):
    images, labels = labelled(each=10)
    record = tuner.auto(images, labels, network=vit, folds=2)
    assert (sum(passes), max(passes)) == (40, cache.BATCH)
    assert record.settings.descriptor == "blend+tiny-vit"
    fresh_process()
    tuner.evaluate(images, labels, network=vit, classifier="lda", folds=3)
    assert sum(passes) == 40


def test_a_damaged_or_full_cache_changes_no_result(vit, fresh_process, monkeypatch):
    network, views = cache.opened_network(vit), [View.whole(texture(n)) for n in range(200)]
    file = os.path.join(os.environ["TUNER_CACHE"], "networks.sqlite")  # noqa: PTH118
    monkeypatch.setattr(cache, "MAX_DISK_BYTES", 100_000)
    monkeypatch.setattr(cache, "_MAX_MEMORY_BYTES", 4000)
    first = cache.pooled_layers(network, views)
    assert 0 < sqlite3.connect(file).execute("SELECT COUNT(*) FROM blobs").fetchone()[0] < 150
    assert len(cache._memory) <= 10
    with open(file, "r+b") as opened:  # noqa: PTH123
        opened.write(b"not a database at all")
    fresh_process()
    assert np.allclose(cache.pooled_layers(network, views), first, atol=1e-5)


def test_a_model_file_knows_its_network_and_follows_it(transformers, vit, tmp_path, fresh_process):
    folder, file = write_folder(tmp_path / "textures"), tmp_path / "model.tuner"
    study = run_json("auto", "--dataset", folder, "--network", vit, "--fix", "weight_late_layers=1")
    assert study["network"]["digest"] in run("show", study["study"]).stdout
    run("export", study["study"], "--output", file)
    before = run_json("predict", folder, "--model", file)["predictions"]
    assert (
        run_json("evaluate", "--study", study["study"])["accuracy"] == study["held_out"]["accuracy"]
    )

    moved, new = shutil.move(vit, tmp_path / "moved"), [texture(99)]
    fresh_process()
    with pytest.raises(tuner.TunerError, match="Say where it is with --network"):
        tuner.predict(new, model=file)
    assert run_json("predict", folder, "--model", file, "--network", moved)["predictions"] == before
    assert "is gone" in run("export", study["study"], "--output", file, status=2).output
    run("export", study["study"], "--output", tmp_path / "again.tuner", "--network", moved)
    assert len(tuner.predict(new, model=tmp_path / "again.tuner")) == 1
    shutil.rmtree(os.environ["TUNER_CACHE"])  # which has the images' layers
    fresh_process()
    report = "report", study["study"], "--output", tmp_path / "page.html"
    assert any("is gone" in note for note in run_json(*report)["left_out"])
    assert not any("is gone" in note for note in run_json(*report, "--network", moved)["left_out"])
    assert "is gone" in run("compare", "--study", study["study"], status=2).output
    rows = run_json("compare", "--study", study["study"], "--network", moved)["rows"]
    assert study["held_out"]["accuracy"] in [row["held_out"]["accuracy"] for row in rows]
    save(transformers, vit, seed=1)
    with pytest.raises(tuner.TunerError, match="have changed since its study"):
        tuner.predict([texture(98)], model=file)  # one whose layers are not in the cache
    with pytest.raises(tuner.TunerError, match="are other ones"):
        tuner.load_model(file, network=vit)
    with pytest.raises(tuner.TunerError, match="the network's files"):
        tuner.auto(folder, network=vit, study=study["study"], fixed={"weight_late_layers": 1})


def test_compare_has_the_network_alone_and_auto_with_and_without(vit, passes):
    images, labels = labelled()
    ranking = tuner.compare(images, labels, searches="auto", network=vit, classifier="lda")
    rows = {row.held_out.descriptor: row for row in ranking.rows}
    assert rows.keys() == {"tiny-vit", "blend", "blend+tiny-vit"}
    assert rows["tiny-vit"].length == 6 * 16
    assert passes.count(1) >= 8  # the timing does not come from the cache
    alone = tuner.evaluate(images, labels, network=vit, classifier="lda")
    assert alone.by_class == rows["tiny-vit"].held_out.by_class
    beside = tuner.evaluate(images, labels, network=vit, betas=(60, 30, 5, 3))
    assert beside.descriptor == "eclmp+tiny-vit"


def test_with_one_specimen_a_class_only_the_late_layers_are_kept(vit):
    images, labels = labelled()
    groups = [f"{name} {i % 2}" for i, name in enumerate(labels)]
    record = tuner.auto(tuner.from_arrays(images, labels, groups=groups), network=vit)
    assert [name for name, weight in record.families.items() if record.params[weight]] == [
        "late_layers"
    ]


def test_a_network_that_does_not_suit_the_images_is_left_out(vit):
    images = [texture(n, (24, 24), 0.5 + n // 40) for n in range(120)]
    labels = [n // 40 for n in range(120)]
    for groups in (None, [n // 20 for n in range(120)]):
        record = tuner.auto(tuner.from_arrays(images, labels, groups=groups), network=vit)
        assert record.settings.one_group == bool(groups)
        assert record.held_out.accuracy == 100


def _pickled(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def _remote_code(folder):
    code = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": code}))
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")


def _more_layers(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 5}))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (_pickled, "has no model.safetensors"),
        (_remote_code, "cannot describe images"),
        (_more_layers, "lacks weights"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "cannot describe images"),
        (shutil.rmtree, "does not exist"),
    ],
)
def test_an_unusable_network_gets_one_line(vit, spoil, message):
    spoil(vit)
    with pytest.raises(tuner.TunerError, match=message) as error:
        tuner.auto(*labelled(), network=vit)
    assert "\n" not in str(error.value)
    assert not (vit / "ran").exists()


def test_a_name_that_cannot_be_had_gets_one_line(transformers):
    code = "import tuner; tuner.auto('demo', network='nobody/nothing')"
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=offline, capture_output=True, text=True)
    assert "'nobody/nothing' is no folder, and could not be had" in done.stderr.splitlines()[-1]


def test_a_missing_extra_gets_one_line(monkeypatch):
    monkeypatch.setattr(fetching, "find_spec", lambda name: None)
    result = run("auto", "--dataset", "demo", "--network", "facebook/dinov2-small", status=2)
    assert "networks extra" in result.output


def test_nothing_is_imported_unless_asked_for():
    code = (
        "import sys, tuner; from tests.textures import labelled; tuner.auto(*labelled()); "
        "assert not {'torch', 'transformers', 'huggingface_hub'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_real_network_knows_new_specimens(transformers, real_data, tmp_path, fresh_process):
    if not (name := os.environ.get("TUNER_TEST_NETWORK")):
        pytest.skip("TUNER_TEST_NETWORK does not name a model on the Hugging Face Hub")
    materials = ("aluminium_foil", "brown_bread", "lettuce_leaf", "wood")
    files = [
        f for m in materials for f in sorted((real_data / "KTH-TIPS2-b" / m).rglob("*_[35]_im_1_*"))
    ]
    labels, groups = [f.parts[-3] for f in files], [f.name[:3] for f in files]
    dataset = tuner.from_arrays(files, labels, groups=groups)
    record = tuner.auto(dataset, network=name)
    assert len(record.network.revision) == 40
    assert record.held_out.accuracy > 90
    tuner.export(record, output=tmp_path / "model.tuner", dataset=dataset)
    fresh_process()
    model = tuner.load_model(tmp_path / "model.tuner")
    assert model.study.network == record.network
    assert (
        model.predict(next((real_data / "KTH-TIPS2-b" / "wood").rglob("*_4_im_2_*")))[0] == "wood"
    )
