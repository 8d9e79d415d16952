import msgspec
import pytest

from tests.train.drawn import TINY
from vehicle_det.core.errors import ConfigError
from vehicle_det.train.recipe import RECIPES, Overrides, extend, load_recipe, override


@pytest.mark.parametrize("name", [path.stem for path in RECIPES.glob("*.toml")])
def test_shipped_recipes_load_under_their_names(name):
    assert load_recipe(name).name == name


def test_a_recipe_saved_on_windows_is_the_same(tmp_path):
    (path := tmp_path / "r.toml").write_text(TINY.read_text(), "utf-8-sig", newline="\r\n")
    assert load_recipe(str(path)) == load_recipe(str(TINY))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("batch = 8", "bach = 8", "bach"),
        ("epochs = 2", "", "budget"),
        ("[[96, 128]]", "[[100, 128]]", "multiple of 32"),
        ("mosaic = 0", "mosaic = 50", "mosaic"),
        ("[0.85, 1.2]", "[1.2, 0.85]", "smaller factor first"),
        ("[finish]", "[loss]\nciou = -3\n[finish]", "ciou"),
        ("long_side = 192", "", "long_side"),
        ("[schedule]", "[schedule", "line"),
        pytest.param("[schedule]", "#" * 2_000_000, "larger than 1 MiB", id="too large"),
        ("head = { ", 'head = { kind = "anchor", bins = 16, ', "bins"),
        ("neck = { ", "neck = { bottom_up = false, odconv_kernels = 2, ", "bottom-up"),
        ('"fused", channels = 16', '"csp", channels = 16', "expand"),
        ('"fused", channels = 16', '"fused", pyramid = true, channels = 16', "pyramid"),
        ("[finish]", "[[then]]\nschedule.bach = 8\n[finish]", "r.toml: .*bach"),
        ("[finish]", "[[then]]\nlong_side = 320\n[finish]", "cannot set `long_side`"),
        ("long_side = 192", 'extends = "r.toml"', "extends itself"),
        ("long_side = 192", 'start = "fast"\ndonor = "a"', "`donor` fills a new network"),
        ("long_side = 192", 'extends = "finetune"\ndonor = "a"', "`donor` fills a new network"),
        ("long_side = 192", 'extends = "yolo"', "r.toml: recipe yolo is neither"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, cause):
    (path := tmp_path / "r.toml").write_text(TINY.read_text().replace(old, new))
    with pytest.raises(ConfigError, match=cause):
        load_recipe(str(path))


def test_a_recipe_changes_only_what_it_names_in_the_one_it_extends(tmp_path):
    (tmp_path / "base.toml").write_text(TINY.read_text())
    (path := tmp_path / "mine.toml").write_text('extends = "base.toml"\nschedule.minutes = 3\naugment.colour.hue = 1')
    expected = msgspec.to_builtins(load_recipe(str(TINY))) | {"name": "mine"}
    expected["schedule"] |= {"epochs": None, "minutes": 3}
    expected["augment"]["colour"]["hue"] = 1
    assert msgspec.to_builtins(load_recipe(str(path))) == expected


def test_recipes_that_extend_each_other_are_refused(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "./b.toml"')
    (tmp_path / "b.toml").write_text('extends = "a.toml"')
    with pytest.raises(ConfigError, match=r"b\.toml: recipe a\.toml extends itself"):
        load_recipe(str(tmp_path / "a.toml"))


def test_a_recipe_with_a_donor_may_be_continued(tmp_path):
    (path := tmp_path / "r.toml").write_text('extends = "accurate"\nstart = "accurate"')
    assert load_recipe(str(path)).start == "accurate"


def test_a_second_pass_neither_anneals_nor_mimics_unasked_and_goes_with_a_new_budget():
    recipe = extend(load_recipe(str(TINY)), {"mimic": {"teacher": "fast"}, "then": [{"schedule": {"minutes": 3}}]})
    first, second = recipe.passes()
    assert (first.schedule.epochs, first.schedule.anneal, first.mimic.teacher) == (2, 0.6, "fast")
    assert (second.schedule.epochs, second.schedule.anneal, second.mimic) == (None, 0, None)
    assert len(override(recipe, Overrides(batch=4)).passes()) == 2
    assert len(override(recipe, Overrides(epochs=4)).passes()) == 1


def test_the_command_line_overrides_a_second_pass_too():
    recipe = extend(load_recipe(str(TINY)), {"then": [{"seed": 1, "schedule": {"epochs": 3, "batch": 64}}]})
    changed = override(recipe, overrides := Overrides(seed=5, batch=4, long_side=320))
    assert [(each.seed, each.schedule.batch, each.schedule.epochs) for each in changed.passes()] == [
        (5, 4, 2),
        (5, 4, 3),
    ]
    assert override(changed, overrides) == changed  # or the same command could not resume it
    assert override(recipe, Overrides()) == recipe


def test_a_budget_in_minutes_replaces_one_in_epochs():
    schedule = override(load_recipe(str(TINY)), Overrides(minutes=3)).schedule
    assert (schedule.epochs, schedule.minutes) == (None, 3)
