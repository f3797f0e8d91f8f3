import inspect
from dataclasses import asdict
from types import SimpleNamespace

import pytest
import typer.main

from torch_geometric_fair import lightning, pipelines
from torch_geometric_fair.cli.main import app
from torch_geometric_fair.settings.embed import EmbedSettings
from torch_geometric_fair.settings.filter import FilterSettings
from torch_geometric_fair.settings.jobs import JOBS
from torch_geometric_fair.utils.errors import InputError


@pytest.mark.parametrize("name", JOBS)
def test_each_flag_is_a_keyword_with_the_same_default(name):
    flags = typer.main.get_command(app).commands[name].params
    keywords = inspect.signature(getattr(pipelines, name.replace("-", "_"))).parameters
    for flag in flags:
        if flag.name not in ("out", "threads") and flag.param_type_name == "option":
            assert flag.opts == ["--" + flag.name.strip("_").replace("_", "-")]
            assert keywords[flag.name].default == flag.default
            assert flag.help


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        (EmbedSettings, {"dim": 0}, "dim should be greater than or equal to 1, got 0"),
        (EmbedSettings, {"holdout": 0.6}, "holdout should be less than or equal to 0.5"),
        (EmbedSettings, {"strength": float("nan")}, "strength should be a finite number"),
        (EmbedSettings, {"lr": float("inf")}, "lr should be a finite number"),
        (EmbedSettings, {"debias": "some"}, "debias should be 'nonlinear', "),
        (FilterSettings, {"method": "some"}, "method should be 'nonlinear', "),
        (FilterSettings, {"curve": [1, 0]}, "curve should be greater than 0"),
    ],
)
def test_a_pipeline_gets_the_checks_without_the_command(kind, values, message):
    with pytest.raises(InputError, match=message):
        kind.checked(values)


@pytest.mark.parametrize(
    ("settings", "module", "name"),
    [
        (EmbedSettings().completed(9), lightning.GloVeModule, "lr"),
        (EmbedSettings(model="deepwalk").completed(9), lightning.SkipGramModule, "lr"),
        (
            EmbedSettings(model="deepwalk").completed(9),
            lightning.SkipGramDataModule,
            "num_negatives",
        ),
        (
            FilterSettings(method="fan").suited_to(None),
            lightning.FANModule,
            "reconstruction_weight",
        ),
    ],
)
def test_a_command_and_its_module_agree(settings, module, name):
    assert asdict(settings)[name] == inspect.signature(module).parameters[name].default


def test_only_open_values_are_filled():
    filled = (
        EmbedSettings(strength=0.0, epochs=2)
        .suited_to(SimpleNamespace(sensitive=["sex"]))
        .completed(20_000)
    )
    assert (filled.debias, filled.strength, filled.epochs) == ("monet", 0.0, 2)
    assert filled.walks_per_node == 20
