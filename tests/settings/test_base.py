import inspect
from dataclasses import asdict, fields

import pytest
import typer.main

from torch_geometric_fair import lightning
from torch_geometric_fair.cli.main import app
from torch_geometric_fair.settings.audit import AuditSettings
from torch_geometric_fair.settings.embed import EmbedSettings
from torch_geometric_fair.settings.filter import FilterSettings
from torch_geometric_fair.utils.errors import InputError


@pytest.mark.parametrize(
    ("command", "kind"),
    [("embed", EmbedSettings), ("filter", FilterSettings), ("audit", AuditSettings)],
)
def test_each_field_is_a_flag_with_its_default_range_and_help(command, kind):
    flags = {each.name: each for each in typer.main.get_command(app).commands[command].params}
    for field in fields(kind):
        flag, (setting,) = flags[field.name], field.type.__metadata__
        assert (flag.default, flag.help) == (field.default, setting.help)
        assert (flag.min, flag.max) == (setting.min, setting.max)


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        (EmbedSettings, {"dim": 0}, "dim must be at least 1"),
        (EmbedSettings, {"holdout": 0.6}, "holdout must be at most 0.5"),
        (EmbedSettings, {"strength": float("nan")}, "strength must be at least 0"),
        (EmbedSettings, {"lr": float("inf")}, "lr must be a finite number above 0"),
        (EmbedSettings, {"debias": "some"}, "debias must be one of"),
        (FilterSettings, {"method": "some"}, "method must be one of"),
        (FilterSettings, {"curve": [1, 0]}, "λ must be a finite number above 0"),
    ],
)
def test_a_pipeline_gets_the_checks_without_the_command(kind, values, message):
    with pytest.raises(InputError, match=message):
        kind(**values)


@pytest.mark.parametrize(
    ("settings", "module", "name"),
    [
        (EmbedSettings().completed(9), lightning.GloVeModule, "lr"),
        (EmbedSettings("deepwalk").completed(9), lightning.SkipGramModule, "lr"),
        (EmbedSettings("deepwalk").completed(9), lightning.SkipGramDataModule, "num_negatives"),
        (FilterSettings("fan").completed(), lightning.FANModule, "reconstruction_weight"),
    ],
)
def test_a_command_and_its_module_agree(settings, module, name):
    assert asdict(settings)[name] == inspect.signature(module).parameters[name].default


def test_only_open_values_are_filled():
    filled = EmbedSettings(strength=0.0, epochs=2).with_debiasing(True).completed(20_000)
    assert (filled.debias, filled.strength, filled.epochs) == ("monet", 0.0, 2)
    assert filled.walks_per_node == 20
