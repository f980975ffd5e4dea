"""Spellings merge unless the target tells them apart."""

import numpy as np
import pytest

from lossforge.errors import InvalidInput
from lossforge.tables import StoredTable, level_key
from lossforge_workers.training.screen import screen
from lossforge_workers.training.spellings import settle_spellings
from tests.support import tables
from tests.support.samples import QUICK, rows_of, sample
from tests.support.spellings import UNITS, as_text, with_effects
from tests.support.training import fit, fit_again, plan, predict, store

GRADES = {"A": 0, "a": 1, "B": 0}


def settled(table, loss="squared", params=None, **spec):
    return settle_spellings(screen(plan(table, loss, params, **spec)))


def alike(found, texts):
    """The texts in sets that the model will take for one value."""
    field, sets = next(field for field in found.feature_fields if field.name == "code"), {}
    for text in texts:
        sets.setdefault(level_key(text, field), set()).add(text)
    return list(sets.values())


def by_effect(effects):
    return [{text for text in effects if effects[text] == effect} for effect in dict.fromkeys(effects.values())]


def retyped(values, share):
    ways = np.random.default_rng(9).choice(3, len(values), p=[1 - share, share / 2, share / 2])
    return [(text, text.title(), f"{text.upper()} ")[way] for text, way in zip(map(str, values), ways, strict=True)]


@pytest.mark.parametrize(
    "effects",
    [
        {"A": 0, "a": 2, "B": 4, "b": 4},
        {"mW": 0, "mw": 0, "MW": 2, "Mw": 2},
        {"Maße": 0, "Masse": 2, "a b": 4, "a  b": 6, "é": 8, "e\u0301": 10},
        {"Germany": 0, "France": 2, "NA": 4, None: 6, "N/A": 6},
        {"open": 0, "None": 2, "null": 4, "NULL": 4, "N/A": 6, None: 8},
        {"open": 0, "NA": 2, "na": 4, None: 6},
        {"open": 0, "null": 2, "?": 4},
        {"true": 0, "false": 2, "None": 4, None: 6},
        {"007": 0, "008": 2, "-": 4, None: 6},
        {"1": 0, "2": 2, "N/A": 4, None: 6},
    ],
    ids=str,
)
def test_only_what_the_target_tells_apart_is_kept_apart_whatever_a_strong_column_does(effects):
    found = settled(with_effects(effects, slope=1000))
    assert alike(found, effects) == by_effect(effects)
    assert "are kept apart" in " ".join(found.warnings)


def test_the_warnings_name_both_kinds():
    table = with_effects(GRADES)
    table["code"] = [{"B": None if at % 3 else "null"}.get(code, code) for at, code in enumerate(table["code"])]
    apart, merged = settled(table).warnings
    assert "kept apart" in apart and "'A'" in apart and "'a'" in apart
    assert merged.endswith("are merged since the target does not tell them apart: 'null' and an empty cell.")


@pytest.mark.parametrize("loss", ["squared", "absolute", "gamma", "tweedie", "focal", "softmax"])
def test_under_any_loss_typos_give_the_clean_model_and_a_real_difference_is_kept(loss):
    clean = sample(loss, 1500)
    messy = clean | {"kind": retyped(clean["kind"], 0.5)}
    models = [fit(table, loss, booster=QUICK, validation={"fraction": 0.2}) for table in (clean, messy)]
    np.testing.assert_array_equal(predict(models[0], clean), predict(models[1], messy))
    assert models[0].card.features == models[1].card.features
    coded = clean | {"kind": np.where(clean["kind"] == "north", "SOUTH", clean["kind"])}
    assert set(settled(coded, loss).spelled["kind"].spellings.values()) == {"south", "SOUTH"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("levels", "share"), [(4, 0.02), (200, 0.3)])
def test_rare_events_and_heavy_tails_raise_no_false_alarm(seed, levels, share):
    rng = np.random.default_rng(seed)
    table = {"code": retyped([f"shop{at}" for at in rng.integers(levels, size=1500)], share), "x": rng.random(1500)}
    assert not settled(table | {"y": rng.standard_cauchy(1500)}, "absolute").spelled
    assert not settled(table | {"y": 1 * (rng.random(1500) < 0.01)}, "logistic").spelled


def test_a_typo_that_goes_with_another_column_is_merged():
    table = with_effects({"A": 0}, slope=100)
    table["code"] = np.where(np.random.default_rng(1).random(2000) < table["x"], "A", "a")
    assert not settled(table).spelled


@pytest.mark.parametrize("unit", ["copies", "group"])
def test_rows_that_belong_together_count_once(unit):
    rng = np.random.default_rng(0)
    table = with_effects({"A": 0, "a": 0, "B": 0, "b": 0}, 100, slope=0)
    table = rows_of(table | {"code": np.array(table["code"]), "client": np.arange(100)}, np.arange(1500) % 100)
    if unit == "copies":
        assert not settled(table, columns={"id": ["client"]}).spelled
    else:
        assert not settled(table | {"x": rng.random(1500)}, validation={"group": "client"}).spelled


def test_a_spelling_that_changes_only_the_spread_or_another_columns_effect():
    table = with_effects({"A": 0, "a": 0}, slope=0)
    small, x, noise = np.array(table["code"]) == "a", table["x"], table["y"]
    assert settled(table | {"y": 300 * x + noise * (1 + 2 * small)}, "quantile", {"level": [0.1, 0.5, 0.9]}).spelled
    assert settled(table | {"y": np.where(small, 4, -4) * (x - 0.5) + noise}).spelled


def test_rare_codes_are_judged_together():
    codes = [f"{letters}{number}" for number in range(200) for letters in ("aB", "Ab")]
    effects = dict(zip(codes, np.random.default_rng(0).normal(0, 2, 400), strict=True))
    table = with_effects(effects, 1600)
    seen = set(table["code"])
    assert len(alike(settled(table), seen)) == len(seen)


def test_a_rare_spelling_in_a_table_that_is_sampled(monkeypatch):
    monkeypatch.setattr("lossforge.tasks.cutoffs.SPELLING_ROWS", (500, 500))
    table = with_effects({"A": 0, "B": 0}, 20_000)
    table["code"][-20:], table["y"][-20:] = ["a"] * 20, table["y"][-20:] + 3
    assert settled(table).spelled


def test_a_new_spelling_finds_its_nearest_match():
    found = settled(with_effects({"Mb": 0, "MB": 2, "mW": 4, "MW": 6, "É a": 8, "é A": 10, "north": 12, "null": 14}))
    for pair in ("Mb", "mb"), ("mW", " mw"), ("MW", "Mw"), ("É a", "E\u0301  a"), ("é A", "é\xa0A"), ("north", "NORTH"):
        assert alike(found, pair) == [set(pair)]


def test_words_that_the_upload_calls_missing_stay_missing(tmp_path):
    table = tables.store(tmp_path, as_text(with_effects({"open": 0, "null": 2, "?": 9, None: 6})), missing="null")
    assert alike(settled(table), ["null", None, "?"]) == [{"null", None}, {"?"}]


def test_numbers_that_are_listed_as_categories():
    table = with_effects({"1.1": 0, "1.10": 2, "2": 4, "2.0": 4})
    assert not settled(table).spelled
    found = settled(table, columns={"categorical": ["code"]})
    assert alike(found, ["1.1", "1.10", "2", "2.0"]) == [{"1.1"}, {"1.10"}, {"2", "2.0"}]


def test_a_clean_table_is_not_read(monkeypatch):
    screened = screen(plan(with_effects({"A": 0, "B": 1, "NA": 2}), "squared"))
    monkeypatch.delattr(StoredTable, "frames")
    assert settle_spellings(screened) is screened


def test_a_data_set_from_before_spellings_were_recorded():
    table = store(with_effects(UNITS))
    expected = settled(table).spelled
    for column in table.profile.columns:
        column.respelled = None
    assert settled(table).spelled == expected != {}


def test_the_resolved_spec_gives_the_same_model():
    table = with_effects(UNITS)
    model = fit(table, "squared", booster=QUICK)
    np.testing.assert_array_equal(predict(fit_again(model, table), table), predict(model, table))


def test_also_where_tuning_changes_what_the_loss_can_tell():
    table = with_effects({"A": 0, "a": 0}, slope=0)
    table["y"] = table["y"] * np.where(np.array(table["code"]) == "a", 2, 1)
    assert not settled(table, "asymmetric_squared", {"under": 1, "over": 1}).spelled
    tune = {"trials": 2, "params": {"under": [20, 30]}}
    model = fit(table, "asymmetric_squared", {"under": 1, "over": 1}, booster=QUICK | {"max_depth": 2}, tune=tune)
    assert model.card.features[0].spellings and model.report["tuning"]
    np.testing.assert_array_equal(predict(fit_again(model, table), table), predict(model, table))


def test_classes_are_split_only_if_they_are_codes_that_the_features_tell_apart():
    table = sample("softmax", 1500)

    def classes(labels, loss="softmax"):
        return sorted(plan(table | {"y": labels}, loss).classes)

    assert classes(np.array(["A", "a", "B"])[table["y"]]) == ["A", "B", "a"]
    assert classes(np.array(["mW", "MW", "MW"])[table["y"]], "logistic") == ["MW", "mW"]
    assert classes(retyped(np.array(["a", "b", "c"])[table["y"]], 0.3)) == ["a", "b", "c"]
    assert classes(np.array(["Y", "y", "n"])[table["y"]], "logistic") == ["n", "y"]
    words = plan(table | {"y": np.array(["LATE", "late", "early"])[table["y"]]}, "softmax")
    assert words.warnings == ["Column 'y': these spellings are merged as classes: 'late', 'LATE'."]
    with pytest.raises(InvalidInput, match="only one class"):
        classes(retyped(["yes"] * 1500, 0.3), "logistic")


def test_a_group_stays_whole_however_it_is_typed():
    client = np.arange(600) % 60
    table = sample() | {"client": retyped([f"client{at}" for at in client], 0.5)}
    found = plan(table, "squared", validation={"group": "client"})
    assert all(not set(client[fold.train]) & set(client[fold.held]) for fold in found.folds)
    assert "are merged as groups" in found.warnings[-1]


def test_copies_are_found_however_they_are_typed():
    clean = rows_of(sample(rows=400), np.arange(1200) % 400)
    messy = clean | {"kind": retyped(clean["kind"], 0.5)}
    np.testing.assert_array_equal(*(screen(plan(table, "squared")).groups for table in (clean, messy)))


def test_class_weights_name_classes_that_differ_only_in_letter_case():
    table = sample("softmax", 1500)
    table["y"] = np.array(["A", "a", "B"])[table["y"]]
    found = plan(table, "softmax", {"class_weights": {"a": 3, "b": 2}})
    assert dict(zip(found.classes, found.loss.params["class_weights"], strict=True)) == {"A": 1, "a": 3, "B": 2}


def test_a_column_of_nothing_but_words_for_missing():
    effects = {"null": 0, "None": 3, None: 6}
    assert alike(settled(with_effects(effects)), effects) == by_effect(effects)
    assert len(fit(with_effects(dict.fromkeys(effects, 0)), "squared", booster=QUICK).card.features) == 1
