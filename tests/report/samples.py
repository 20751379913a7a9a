"""Invented records for the tests of tables and commands."""

from msgspec.structs import replace

from tuner.records import (
    BlockRecord,
    Comparison,
    DataRecord,
    Evaluation,
    Settings,
    StudyRecord,
    TaskScore,
)
from tuner.space import Beta, Choice, Levels, Space

HOSTILE = [
    "=cmd|' /C calc'!A0",
    "@SUM(1)",
    "a|b",
    "100%_x",
    "[red]x[/red]",
    "*x* `y` <b>z</b> [a](b) &amp; ~~c~~ _d_",
    "<r><t>x</t></r>",
    "\\input{nothing} $^#&~ --",
    "\x1b[31mred\x07\x9b\u202e",
    "two\nlines\r\t",
    'say "so", then',
    "café Łódź ñ ệ ß β 布",
]
PARAMS = {
    "beta_color_8": 68.0,
    "beta_color_16": 100000.0,
    "beta_luminance_8": 0.00012,
    "beta_luminance_16": 0.1 + 0.2,
    "q": 32,
}
SPACE = Space((*(Beta(name, 1e-4, 1e5) for name in list(PARAMS)[:4]), Levels("q", (8, 16, 32))))
BLOCKS = tuple(
    BlockRecord(f"{plane}_{points}", information, rings, (f"beta_{plane}_{points}", "q"))
    for plane, information in [("color", "Colour-texture"), ("luminance", "Texture")]
    for points, rings in [(8, "(8, 2, 1)"), (16, "(16, 3, 2)")]
)


def evaluation(accuracy=88.3456, **changes):
    base = Evaluation(
        accuracy=accuracy,
        interval=(accuracy - 2, accuracy + 1.5),
        descriptor="eclmp",
        params=PARAMS,
        origin="tuned",
        dataset="demo",
        synthetic=True,
        test_images=1146,
        tasks=(TaskScore("all", accuracy, accuracy, {"all": accuracy}),),
    )
    return replace(base, **changes)


def study(name="demo-eclmp-ga-1a2b3c", seed=0, accuracy=88.3456, **changes):
    reference = evaluation(accuracy - 3, origin="untuned mid-range parameters")
    base = StudyRecord(
        study=name,
        params=PARAMS,
        tuning_score=66.492146,
        tied=7,
        evaluations=2600,
        distinct=1186,
        finished=True,
        stop_reason="the best score did not improve for 50 generations",
        held_out=evaluation(accuracy),
        comparison=Comparison(reference, 3.0, (1.25, 4.5)),
        settings=Settings(
            search="ga",
            descriptor="eclmp",
            objective="accuracy",
            per_class=2,
            seed=seed,
            search_seed=seed,
            split_seed=0,
        ),
        space=SPACE,
        blocks=BLOCKS,
        data=DataRecord(
            name="demo",
            dataset="demo",
            data=None,
            synthetic=True,
            classes=12,
            samples=288,
            tuning_set=tuple(f"{n}.png" for n in range(24)),
            fingerprint={"pixels": "0123"},
        ),
        versions={"tuner": "0.1.0"},
    )
    return replace(base, **changes)


def weighted_study(name="demo-wide-auto-4d5e6f"):
    """Three weighted blocks: one with a beta, one dropped, and one with bins."""
    blocks = (
        BlockRecord("color_8", "Colour-texture", "(8, 2, 1)", ("beta_a", "q"), "weight_color_8"),
        BlockRecord("log_8", "Log luminance", "(8, 2, 1)", ("beta_b", "q"), "weight_log_8"),
        BlockRecord("rgb", "Colour", "joint RGB", ("bins_c",), "weight_rgb"),
    )
    space = Space(
        (
            Beta("beta_a", 0.1, 1e5),
            Beta("beta_b", 0.1, 1e5),
            Levels("bins_c", (4, 12)),
            *(Choice(block.weight, (0.0, 0.125, 2.0)) for block in blocks),
            Levels("q", (16,)),
            Choice("transform", ("none", "sqrt")),
        )
    )
    return study(
        name,
        params=dict(zip(space.names, [4.7, 22.0, 12, 0.125, 0.0, 2.0, 16, "sqrt"], strict=True)),
        space=space,
        blocks=blocks,
        settings=replace(study().settings, search="auto", descriptor="wide", objective="margin"),
        tuning_score=0.81234,
        contributions={"color_8": 0.0123, "rgb": 0.25},
    )
