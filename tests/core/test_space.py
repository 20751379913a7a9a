import pytest

from tuner import Choice, Integer, Interval, TunerError
from tuner.descriptors.catalog import find_descriptor
from tuner.space import Space, coordinate

SPACE = find_descriptor("eclmp").space


def test_the_grid():
    assert [len(dimension.values) for dimension in SPACE.dimensions] == [73, 73, 85, 85, 6]
    assert list(SPACE.decode([0] * 5).values()) == [0.1, 0.1, 1e-4, 1e-4, 8]
    assert list(SPACE.decode([1] * 5).values()) == [1e5, 1e5, 1e3, 1e3, 256]
    assert all(float(f"{beta:.2g}") == beta for beta in SPACE["beta_luminance_8"].values)


def test_continuous_betas_are_log_uniform_and_in_bounds():
    params = SPACE.adjusted(continuous=True).decode([1, 0.25, 0, 1, 0.5])
    assert params["beta_color_16"] == pytest.approx(10**0.5)
    assert 1e5 - 1e-6 < params["beta_color_8"] <= 1e5
    assert params["q"] == 64


def test_fixing_and_narrowing_from_text():
    space = SPACE.adjusted(
        fixed={"q": "20", "beta_color_8": "66.7"}, ranges={"beta_color_16": ("1", "2")}
    )
    assert len(space.free) == 3
    assert space["beta_color_16"].values == (1, 1.2, 1.5, 1.8)
    assert (space.middle()["q"], space.middle()["beta_color_8"]) == (20, 66.7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": {"beta_color_8": (10, 1)}}, "range of beta_color_8 is empty"),
        ({"ranges": {"beta_color_8": (1.01, 1.02)}}, "range of beta_color_8 is empty"),
        ({"ranges": {"q": (9, 15)}}, "range of q is empty"),
        ({"ranges": {"beta_color_8": (0, 1)}}, "beta_color_8 must be greater than zero"),
        ({"fixed": {"beta_color_8": "inf"}}, "beta_color_8 must be a finite number"),
        ({"fixed": {"beta_colour_8": 1}}, "Did you mean 'beta_color_8'"),
        ({"fixed": {"q": 8}, "ranges": {"q": (8, 16)}}, "both fixed and given a range"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(TunerError, match=message):
        SPACE.adjusted(**options)


def test_users_dimensions_hold_plain_values():
    assert Choice("n", range(3)).values == (0, 1, 2)
    assert type(Interval("x", 1, 2).low) is float
    with pytest.raises(TunerError, match="numbers or text"):
        Choice("flag", (True, None))


@pytest.mark.parametrize("log", [False, True])
def test_an_integer_takes_every_whole_number_of_its_range(log):
    radius = Integer("radius", 1, 40, log)
    drawn = [radius.decode(step / 2000) for step in range(2001)]
    assert {type(value) for value in drawn} == {int}
    assert sorted(set(drawn)) == list(radius.values) == list(range(1, 41))
    assert drawn[1000] == (4 if log else 21)
    assert all(radius.decode(coordinate(radius, value)) == value for value in radius.values)


def test_an_integer_is_fixed_and_narrowed_in_whole_numbers():
    space = Space((Integer("n", -5, 5.0),))
    assert repr(space.adjusted(fixed={"n": "3"}).middle()) == "{'n': 3}"
    assert space.adjusted(ranges={"n": (2.0, 9.0)})["n"] == Integer("n", 2, 9)
    for ends in ((1, 2.5), (3, 1), (0, 10**7), (0, 5, True)):
        with pytest.raises(TunerError, match="n "):
            Integer("n", *ends)
